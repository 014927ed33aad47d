"""Saves live speech to a new file, on a thread of its own, so that a slow disk delays nothing."""

import logging
import tempfile
import threading
import wave
from collections import deque
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path

import numpy as np

from voxsieve.clients.microphone.resampler import Resampler
from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.errors import InputError

WRITE_SECONDS = 0.5

log = logging.getLogger("voxsieve.microphone")


class Recorder:
    """Writes mono audio in the format of the file's extension, at one rate whatever it is given."""

    def __init__(self, path: Path, sample_rate: int) -> None:
        # FFmpeg takes a tenth of a second and 30 MB to load, and most runs record nothing.
        from voxsieve.streaming.media.formats import format_for
        from voxsieve.streaming.media.reader import open_recording
        from voxsieve.streaming.media.writer import write_file

        format_for(path)
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            raise InputError(f"{path} exists. Record to another name.") from None
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}.") from error
        self._path, self._sample_rate = path, sample_rate
        self._waiting: deque[tuple[Floats, int]] = deque()
        self._resampler = Resampler(sample_rate, sample_rate)
        self._has_audio = False
        self._error: Exception | None = None
        self._closing = threading.Event()
        with ExitStack() as stack:
            stack.callback(self._remove_if_empty)
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                likeness = stack.enter_context(open_recording(_sample(Path(folder), sample_rate)))
            self._writer = stack.enter_context(write_file(path, likeness, name=str(path)))
            self._stack = stack.pop_all()
        self._thread = threading.Thread(target=self._run, name="voxsieve-recorder", daemon=True)
        self._thread.start()

    @property
    def is_recording(self) -> bool:
        return self._error is None

    def write(self, samples: Floats, sample_rate: int) -> None:
        """Queue samples. It never waits."""
        if self.is_recording:
            self._waiting.append((samples, sample_rate))

    def close(self) -> None:
        """Finish the file. Raise what has gone wrong with it, if it holds anything."""
        self._closing.set()
        self._thread.join()
        if self._error and self._has_audio:
            raise self._error

    def _run(self) -> None:
        try:
            with self._stack:
                while not self._closing.wait(WRITE_SECONDS):
                    self._write_waiting()
                self._write_waiting()
        except (InputError, OSError) as error:
            self._error = error
            if not self._closing.is_set():  # A full disk must not end the call.
                log.error("the recording has stopped: %s", error)

    def _write_waiting(self) -> None:
        waiting = [self._waiting.popleft() for _ in range(len(self._waiting))]
        for rate, pieces in groupby(waiting, key=lambda piece: piece[1]):
            samples = np.concatenate([piece for piece, _ in pieces])
            if rate != self._sample_rate:
                if rate != self._resampler.input_rate:
                    self._resampler = Resampler(rate, self._sample_rate)
                samples = self._resampler.process(samples)
            self._has_audio = True
            self._writer.write(samples[:, None])

    def _remove_if_empty(self) -> None:
        if not self._has_audio:
            self._path.unlink(missing_ok=True)


def _sample(folder: Path, sample_rate: int) -> Path:
    """The media writer copies the format of a recording, so this makes one to copy."""
    path = folder / "sample.wav"
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, sample_rate, 0, "NONE", ""))
        file.writeframes(bytes(sample_rate // 10 * 2))
    return path
