"""Runs many cleanings in batches, with a thread for each core."""

import os
import threading
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from typing import cast

from voxsieve.clients.schedules import Lane, Outcome, Task
from voxsieve.streaming.aligned import AlignedStream, separate_many
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.samples import check_audio

BATCH_FILES = 16  # A wider batch is no cheaper.
BATCH_BYTES = 4_000_000  # Long files go alone, or a run that is stopped would have finished none.
OPEN_FILES = 64  # Over all threads. Each takes up to three descriptors, and macOS allows 256.


def in_batches(tasks: Sequence[Task]) -> Generator[tuple[int, Outcome]]:
    """A schedule for separators that are `AlignedStream`s, which free the interpreter lock."""
    threads = min(os.process_cpu_count() or 1, len(tasks), OPEN_FILES)
    if threads == 0:
        return
    width = min(BATCH_FILES, OPEN_FILES // threads, len(tasks) // threads)
    crew = _Crew(tasks, width)
    with ExitStack() as stack:
        for _ in range(threads):
            thread = threading.Thread(target=crew.work, name="voxsieve-files")
            stack.callback(crew.stop, thread)
            thread.start()
        for _ in tasks:
            yield crew.outcomes.get()


class _Crew:
    """Threads that each keep a batch of files open, and replace a file as it ends."""

    def __init__(self, tasks: Sequence[Task], width: int) -> None:
        self.outcomes: SimpleQueue[tuple[int, Outcome]] = SimpleQueue()
        self._waiting = deque(enumerate(tasks))
        self._width = width
        self._is_stopped = False

    def work(self) -> None:
        lanes: list[Lane] = []
        try:
            while not self._is_stopped and (lanes or self._waiting):
                if self._has_room(lanes):
                    with suppress(IndexError):  # Another thread took the last.
                        lanes.append(Lane(*self._waiting.popleft()))
                else:
                    _step(lanes)
                for lane in lanes.copy():
                    if lane.outcome is not None:
                        lanes.remove(lane)
                        self.outcomes.put((lane.index, lane.outcome))
        finally:
            for lane in lanes:
                with suppress(InputError, OSError):  # The others' files must still be removed.
                    lane.task.cleaning.close()

    def stop(self, thread: threading.Thread) -> None:
        self._is_stopped = True
        while thread.is_alive():
            with suppress(KeyboardInterrupt):  # Leaving now would strand its partial files.
                thread.join()

    def _has_room(self, lanes: list[Lane]) -> bool:
        is_light = sum(lane.task.input_bytes for lane in lanes) < BATCH_BYTES
        return bool(self._waiting) and len(lanes) < self._width and is_light


def _step(lanes: list[Lane]) -> None:
    fit = []
    for lane in lanes:
        try:
            check_audio(lane.block)  # One bad block would have the whole batch refused.
            fit.append(lane)
        except Exception as error:
            lane.resume(error)
    streams = [cast(AlignedStream, lane.separator) for lane in fit]
    try:
        pairs = separate_many(streams, [lane.block for lane in fit])
    except Exception as fault:
        for lane in fit:
            lane.resume(fault)
    else:
        for lane, pair in zip(fit, pairs, strict=True):
            lane.resume(pair)
