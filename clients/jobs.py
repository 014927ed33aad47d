"""Decide which input goes to which output, and refuse what would lose a file."""

import os
import stat
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from voxsieve.streaming.errors import InputError
from voxsieve.streaming.media.discovery import MEDIA_SUFFIXES, VIDEO_SUFFIXES, find_media
from voxsieve.streaming.media.formats import FORMATS, format_for
from voxsieve.streaming.media.reader import STANDARD_STREAM

PLOT_SUFFIXES = (".png", ".jpg", ".pdf", ".svg")
# What video becomes if its own format cannot be written. Matroska takes neither H.263 nor DNxHD.
_STAND_INS = dict.fromkeys(VIDEO_SUFFIXES, ".mkv") | {".3g2": ".mov", ".mxf": ".mov"}


@dataclass(frozen=True)
class Job:
    """One input and its outputs. `-` stands for standard input or output."""

    source: Path
    speech: Path | None
    rest: Path | None = None
    plot: Path | None = None

    @property
    def outputs(self) -> list[Path]:
        return [path for path in (self.speech, self.rest, self.plot) if path]


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    overwrite: bool
    is_batch: bool
    """Whether a folder or several files were asked for. Such a run passes over finished jobs."""
    errors: list[InputError]
    """The folders that gave no jobs. They fail the run, but do not stop it."""


def plan_jobs(
    inputs: Sequence[str],
    output: str,
    *,
    rest: str | None = None,
    plot: str | None = None,
    overwrite: bool = False,
) -> Plan:
    """Turn the paths as typed into jobs. Nothing is written yet."""
    for label, names in {
        "an input": inputs,
        "-o": [output],
        "--rest": [rest],
        "--plot": [plot],
    }.items():
        if "" in names:  # Usually an unset shell variable, and `Path` takes it for this folder.
            raise InputError(f"the name given for {label} is empty.")
    sources = list(dict.fromkeys(Path(name) for name in inputs))
    is_batch = len(sources) > 1 or _is_folder(sources[0])
    if is_batch and STANDARD_STREAM in sources:
        raise InputError("standard input (-) cannot be cleaned together with other inputs.")
    if is_batch and plot:
        raise InputError("--plot draws one recording. Give it a single input file.")
    if plot and Path(plot).suffix.lower() not in PLOT_SUFFIXES:
        raise InputError(
            f"cannot draw {plot}: the extension must be one of {' '.join(PLOT_SUFFIXES)}."
        )

    place = _place_in_folder if is_batch else _place_single
    destinations = [Path(name) for name in (output, rest) if name]
    errors: list[InputError] = []
    jobs = [
        Job(
            source,
            place(output, name),
            place(rest, name) if rest else None,
            Path(plot) if plot else None,
        )
        for source, name in _expand(sources, destinations, errors)
    ]
    if not jobs:
        raise errors[0]
    _refuse_terminals(jobs)
    _refuse_clashes(jobs)
    _refuse_feedback(jobs, sources, destinations)
    return Plan(jobs, overwrite, is_batch, errors)


def file_identity(path: Path | int) -> tuple[int, int] | None:
    """What all names of one regular file share, through symbolic and hard links."""
    try:
        status = os.stat(path)  # noqa: PTH116 (it may be a descriptor)
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _is_folder(path: Path) -> bool:
    return path != STANDARD_STREAM and os.path.isdir(path)  # noqa: PTH112 (it never raises)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Unlike `resolve`, it does not raise on a loop of links.


def _lies_in(real: Path, folders: list[Path]) -> bool:
    """`is_relative_to` builds every parent, which adds up over thousands of files."""
    parts = tuple(map(os.path.normcase, real.parts))
    return any(parts[: len(f.parts)] == tuple(map(os.path.normcase, f.parts)) for f in folders)


def _inner_folders(folder: Path, destinations: list[Path]) -> list[Path]:
    """The output folders that lie inside an input folder."""
    return [real for real in map(_real, destinations) if _real(folder) in real.parents]


def _expand(
    sources: list[Path], destinations: list[Path], errors: list[InputError]
) -> Iterator[tuple[Path, Path]]:
    """Yield each input file with the name it gets inside an output folder. Add to `errors`."""
    for source in sources:
        if not _is_folder(source):
            yield source, Path(source.name)
            continue
        own = _inner_folders(source, destinations)
        errors_before = len(errors)
        found = find_media(source, errors.append)
        files = [file for file in found if not (own and _lies_in(_real(file), own))]
        if not files and len(errors) == errors_before:
            errors.append(InputError(f"{source} holds no audio or video files."))
        prefix = Path(_real(source).name if len(sources) > 1 else "")
        for file in files:
            yield file, prefix.joinpath(*file.parts[len(source.parts) :])


def _place_in_folder(destination: str, name: Path) -> Path:
    folder = Path(destination)
    if not _is_folder(folder) and (
        folder == STANDARD_STREAM
        or folder.exists()
        or (folder.suffix.lower() in MEDIA_SUFFIXES and not destination.endswith(os.sep))
    ):
        raise InputError(f"{destination} must be a folder, to take a folder or several files.")
    if name.suffix.lower() not in FORMATS:
        # The old extension stays in the name, so that talk.wma and talk.flac do not meet.
        name = Path(f"{name}{_STAND_INS.get(name.suffix.lower(), '.flac')}")
    return folder / name


def _place_single(destination: str, name: Path) -> Path:
    path = Path(destination)
    if _is_folder(path) or destination.endswith(os.sep):
        if name == STANDARD_STREAM:
            raise InputError(f"standard input has no name to use in {destination}. Name a file.")
        return _place_in_folder(destination, name)
    if path != STANDARD_STREAM:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file. Use - to write to a pipe.")
        format_for(path)
    return path


def _refuse_terminals(jobs: list[Job]) -> None:
    if jobs[0].source == STANDARD_STREAM and sys.stdin.isatty():
        raise InputError("standard input is a terminal. Pipe audio in, or name a file.")
    if STANDARD_STREAM in jobs[0].outputs and sys.stdout.isatty():
        raise InputError("standard output is a terminal. Pipe it on, or name a file.")


def _refuse_clashes(jobs: list[Job]) -> None:
    inputs = {
        file_identity(sys.stdin.fileno() if job.source == STANDARD_STREAM else job.source)
        for job in jobs
    } - {None}
    writers: dict[Path, Job] = {}
    for job in jobs:
        for output in job.outputs:
            piped = output == STANDARD_STREAM
            name = "standard output" if piped else output
            if file_identity(sys.stdout.fileno() if piped else output) in inputs:
                raise InputError(f"{name} is an input, and an input is never overwritten.")
            if (other := writers.get(real := _real(output))) is job:
                raise InputError(f"{name} is named for two outputs. Give each its own.")
            if other:
                raise InputError(f"{other.source} and {job.source} would both become {name}.")
            writers[real] = job


def _refuse_feedback(jobs: list[Job], sources: list[Path], destinations: list[Path]) -> None:
    """Refuse outputs among the inputs, where the next run would take them for recordings."""
    for folder in filter(_is_folder, sources):
        real_folder, own = _real(folder), _inner_folders(folder, destinations)
        for output in (output for job in jobs for output in job.outputs):
            real = _real(output)
            if _lies_in(real, [real_folder]) and not _lies_in(real, own):
                raise InputError(f"{output} would lie among the inputs. Choose another folder.")
