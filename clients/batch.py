"""Work through a plan: pass over what is done, carry on after a bad file, and report."""

import os
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from unicodedata import normalize

from voxsieve.clients.cleaning import Cleaning, OpenSeparator, clean
from voxsieve.clients.jobs import Job, Plan, file_identity
from voxsieve.clients.progress import progress_bar
from voxsieve.clients.remote.errors import ServerError
from voxsieve.clients.schedules import Schedule, Task, one_by_one
from voxsieve.clients.terminal import CLOSED_PIPE_STATUS, printable
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.media.reader import STANDARD_STREAM


def run_plan(plan: Plan, open_separator: OpenSeparator, schedule: Schedule = one_by_one) -> int:
    """Clean every job, report on standard error, and return the exit status.

    The schedule is for folders and lists of files.
    """
    jobs = plan.jobs
    if plan.is_batch and not plan.overwrite:
        jobs = [job for job in map(_still_to_do, jobs) if job.outputs]
    # Ctrl-C could not wake a thread that waits on a named pipe.
    has_pipes = any(_is_special(job.source) for job in jobs)
    if not plan.is_batch or has_pipes or _may_meet(jobs):
        schedule = one_by_one
    for problem in plan.errors:
        print(f"error: {printable(problem)}", file=sys.stderr)
    written: set[tuple[int, int] | None] = set()
    failed = 0

    def attempt(job: Job, on_progress: Callable[[float | None], None]) -> Cleaning:
        if job.source != STANDARD_STREAM and not job.source.exists():
            raise InputError(f"{job.source} does not exist.")
        _refuse_existing(job, plan.overwrite, written)
        notes = yield from clean(job, open_separator, on_progress)
        written.update(map(file_identity, job.outputs))
        return notes

    sizes = [job.source.stat().st_size if file_identity(job.source) else 0 for job in jobs]
    with progress_bar([job.source for job in jobs], sizes) as show:
        tasks = [Task(attempt(job, partial(show, i)), sizes[i]) for i, job in enumerate(jobs)]
        with closing(schedule(tasks)) as outcomes:
            for index, outcome in outcomes:
                show(index, 1)
                if isinstance(outcome, list):
                    for note in outcome:
                        print(f"note: {printable(note)}.", file=sys.stderr)
                    continue
                if isinstance(outcome, BrokenPipeError):
                    return CLOSED_PIPE_STATUS
                if not isinstance(outcome, InputError | OSError):
                    raise outcome
                print(f"error: {printable(outcome)}", file=sys.stderr)
                # Only a fault is about one file. The others would meet the same end.
                if isinstance(outcome, ServerError) and outcome.cause != "fault":
                    return 1
                failed += 1
    if plan.is_batch:
        cleaned, skipped = len(jobs) - failed, len(plan.jobs) - len(jobs)
        print(_summary(cleaned, skipped, failed + len(plan.errors)), file=sys.stderr)
    return 1 if failed or plan.errors else 0


def _still_to_do(job: Job) -> Job:
    """Leave out the outputs that exist. An input that is missing is never done."""
    if not file_identity(job.source):
        return job
    speech, rest = (None if p and file_identity(p) else p for p in (job.speech, job.rest))
    return replace(job, speech=speech, rest=rest)


def _is_special(path: Path) -> bool:
    return os.path.exists(path) and not file_identity(path)  # noqa: PTH110 (it never raises)


def _may_meet(jobs: list[Job]) -> bool:
    """Whether two outputs may prove to be one file, which shows only once the first is written."""
    names = [normalize("NFD", str(path)).casefold() for job in jobs for path in job.outputs]
    return len(set(names)) < len(names)


def _refuse_existing(job: Job, overwrite: bool, written: set[tuple[int, int] | None]) -> None:
    for output in job.outputs:
        if output == STANDARD_STREAM or not output.exists():
            continue
        if not output.is_file():
            raise InputError(f"{output} exists and is not a regular file.")
        # Names that differ only in case are one file on macOS and Windows.
        if file_identity(output) in written:
            raise InputError(f"{job.source} would replace {output}, which this run has written.")
        if not overwrite:
            raise InputError(f"{output} exists. Pass --overwrite to replace it.")


def _summary(cleaned: int, skipped: int, failed: int) -> str:
    parts = [f"{cleaned} cleaned"]
    if skipped:
        parts.append(f"{skipped} already done (--overwrite does them again)")
    if failed:
        parts.append(f"{failed} failed")
    return ", ".join(parts) + "."
