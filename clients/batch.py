"""Work through a plan: pass over what is done, carry on after a bad file, and report."""

import sys
from dataclasses import replace
from functools import partial

from voxsieve.clients.cleaning import OpenSeparator, clean
from voxsieve.clients.jobs import Job, Plan, file_identity
from voxsieve.clients.progress import progress_bar
from voxsieve.clients.remote.errors import ServerError
from voxsieve.clients.terminal import printable
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.media.reader import STANDARD_STREAM

_CLOSED_PIPE_STATUS = 128 + 13  # What a shell reports for any filter that SIGPIPE ends.


def run_plan(plan: Plan, open_separator: OpenSeparator) -> int:
    """Clean every job, report on standard error, and return the exit status."""
    jobs = plan.jobs
    if plan.is_batch and not plan.overwrite:
        jobs = [job for job in map(_still_to_do, jobs) if job.outputs]
    for problem in plan.errors:
        print(f"error: {printable(problem)}", file=sys.stderr)
    written: set[tuple[int, int] | None] = set()
    failed = 0
    with progress_bar([job.source for job in jobs]) as show:
        for index, job in enumerate(jobs):
            try:
                if job.source != STANDARD_STREAM and not job.source.exists():
                    raise InputError(f"{job.source} does not exist.")
                _refuse_existing(job, plan.overwrite, written)
                notes = clean(job, open_separator, partial(show, index))
            except BrokenPipeError:
                return _CLOSED_PIPE_STATUS
            except (InputError, OSError) as error:
                print(f"error: {printable(error)}", file=sys.stderr)
                # Only a fault is about one file. The others would meet the same end.
                if isinstance(error, ServerError) and error.cause != "fault":
                    return 1
                failed += 1
                continue
            written.update(map(file_identity, job.outputs))
            for note in notes:
                print(f"note: {printable(note)}.", file=sys.stderr)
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
