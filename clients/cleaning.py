"""Pass one recording through a separator and write what comes out."""

from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any, Protocol

import av

from voxsieve.clients.jobs import Job
from voxsieve.clients.spectrogram import Spectrogram
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.media.atomic import replacing
from voxsieve.streaming.media.reader import STANDARD_STREAM, Block, open_recording, to_float
from voxsieve.streaming.media.writer import write_file, write_standard_output

Separated = tuple[Block, Block]


class Separator(Protocol):
    """Splits audio into speech and rest, aligned with it. `flush` gives what it held back."""

    def process(self, chunk: Block, /) -> Separated: ...

    def flush(self) -> Separated: ...


OpenSeparator = Callable[[int], AbstractContextManager[Separator]]
"""Gives a fresh separator for a sample rate, and closes it however the file ends."""

Cleaning = Generator[tuple[Separator, Block], Separated, list[str]]
"""Yields each block for a schedule to separate, which lets many files share a step."""


def clean(
    job: Job,
    open_separator: OpenSeparator,
    on_progress: Callable[[float | None], None] = lambda share: None,
) -> Cleaning:
    """Write a job's outputs, and return notes on what they could not keep.

    No output appears before all are complete. Files that exist are replaced: the rules on that
    are in `jobs` and `batch`.
    """
    with open_recording(job.source) as recording, ExitStack() as renames, ExitStack() as writing:
        with _blaming(recording.name):
            separator = writing.enter_context(open_separator(recording.sample_rate))
        writers = {
            side: writing.enter_context(
                write_standard_output(recording)
                if path == STANDARD_STREAM
                else write_file(_reserve(path, renames), recording, name=str(path))
            )
            for side, path in enumerate((job.speech, job.rest))
            if path
        }
        plot_path = _reserve(job.plot, renames) if job.plot else None
        if plot_path:
            before, after = Spectrogram(recording.sample_rate), Spectrogram(recording.sample_rate)

        def copy(packet: av.Packet[Any]) -> None:
            for writer in writers.values():
                writer.copy(packet)

        def write(speech: Block, rest: Block) -> None:
            for side, writer in writers.items():
                writer.write((speech, rest)[side])
            if plot_path:
                before.add(to_float(speech) + to_float(rest))
                after.add(to_float(speech))

        for block in recording.blocks(copy):
            with _blaming(recording.name):
                separated = yield separator, block
            write(*separated)
            on_progress(recording.progress)
        write(*separator.flush())

        if plot_path:
            from voxsieve.clients.plot import draw  # matplotlib is optional, and slow to import.

            draw(before, after, plot_path, title=Path(recording.name).name)

    notes = [f"{writer.name}: {note}" for writer in writers.values() for note in writer.notes()]
    return notes + [f"{recording.name}: {note}" for note in recording.notes()]


def _reserve(path: Path, renames: ExitStack) -> Path:
    """Create the temporary file of an output, so that a bad place shows before any work."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return renames.enter_context(replacing(path))
    except FileExistsError as error:
        raise InputError(f"cannot write {path}: {error.filename} is not a folder.") from error
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}.") from error


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    """Add the file's name to a separator's complaint."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
