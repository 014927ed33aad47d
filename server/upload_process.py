"""Cleans uploads in a process of their own, where a decoder can neither stall nor crash a call."""

import errno
import signal
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from voxsieve.server.process import stop_signals
from voxsieve.server.refusals import Cause, Refusal
from voxsieve.server.settings import MIB
from voxsieve.streaming.aligned import AlignedStream
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.media.reader import open_recording
from voxsieve.streaming.media.writer import write_file
from voxsieve.streaming.model import Model


class Job(NamedTuple):
    source: Path
    result: Path
    model: str
    graph: bytes  # As the worker loaded it: its file may have changed since. Sent only once.
    max_reduction_db: float | None
    output: str
    max_seconds: float
    max_result_mib: float


class Report(NamedTuple):
    audio_seconds: float
    notes: list[str]


def work(pipe: Connection) -> None:
    """Answer each job with a Report or a Refusal, until the server is gone."""
    for number in stop_signals():  # The server decides when a drain is over.
        signal.signal(number, signal.SIG_IGN)
    models: dict[str, Model] = {}
    with suppress(EOFError, BrokenPipeError):
        while True:
            job = pipe.recv()
            if job.graph:
                models[job.model] = Model(job.graph)
            try:
                pipe.send(clean(job, models[job.model]))
            except Refusal as refusal:
                pipe.send(refusal)
            except InputError as error:
                pipe.send(_as_refusal(error, job))


def clean(job: Job, model: Model) -> Report:
    side, samples = ("speech", "rest").index(job.output), 0
    with open_recording(job.source) as recording:
        rate = recording.sample_rate
        aligned = AlignedStream(model.stream(rate, max_reduction_db=job.max_reduction_db))
        with write_file(job.result, recording, name="the result") as writer:
            for block in recording.blocks(writer.copy):
                samples += len(block)
                _check_limits(job, recording.known_seconds)
                writer.write(aligned.process(block)[side])
            writer.write(aligned.flush()[side])
    _check_limits(job, samples / rate)
    return Report(samples / rate, recording.notes() + writer.notes())


def _as_refusal(error: InputError, job: Job) -> Refusal:
    message = str(error).replace(str(job.source), "the upload")
    has_no_room = getattr(error.__cause__, "errno", None) == errno.ENOSPC
    cause = Cause.FULL if has_no_room else Cause.BAD_DATA
    return Refusal(cause, message.replace(str(job.result), "the result"))


def _check_limits(job: Job, seconds: float) -> None:
    """A small file can hold days of silence, so it is measured before and as it is decoded."""
    if seconds > job.max_seconds:
        raise Refusal(
            Cause.TOO_BIG,
            f"the audio is longer than {job.max_seconds:g} s. "
            "Split it, or raise --max-upload-seconds.",
        )
    if job.result.exists() and job.result.stat().st_size > job.max_result_mib * MIB:
        raise Refusal(
            Cause.TOO_BIG,
            f"the result is larger than {job.max_result_mib:g} MiB. "
            "Ask for a compressed format, or raise --max-result-mib.",
        )
