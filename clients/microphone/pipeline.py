"""The way from one open input to the outputs, on a thread that no audio callback waits for.

capture ─► queue ─► downmix ─► cleaner ─► a playout for each output, and the recorder
"""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from queue import SimpleQueue

import numpy as np

from voxsieve.clients.microphone.cleaner import OpenCleaner, block_samples, too_slow
from voxsieve.clients.microphone.downmix import Downmix
from voxsieve.clients.microphone.meter import Meter
from voxsieve.clients.microphone.pauses import Pauses
from voxsieve.clients.microphone.playout import Playout
from voxsieve.clients.microphone.recorder import Recorder
from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.samples import MAX_PEAK

CATCH_UP_BLOCKS = 4
CATCH_UP_SECONDS = 2.0  # A backlog that outlasts this is dropped.
WARNING_SECONDS = 10.0
LOAD_RESPONSE_SECONDS = 1.0
HEAVY_LOAD = 0.5  # Above this the model is to blame for a backlog, and below it the machine.


@dataclass
class Settings:
    """What every pipeline of a run shares. The last two may change at any time."""

    open_cleaner: OpenCleaner
    model_name: str
    block_ms: float
    longest_cushion_seconds: float
    recorder: Recorder | None = None
    max_reduction_db: float | None = None
    bypass: bool = False

    @property
    def reduction_in_force(self) -> float | None:
        return 0.0 if self.bypass else self.max_reduction_db


class Pipeline:
    """Lasts as long as its input is open.

    Attributes:
        playouts: Where the speech goes. Replace the tuple to change it.
        may_pass: Asked before each block is cleaned. If not, it is dropped.
        error: What has stopped the thread, if anything has.
    """

    def __init__(self, settings: Settings, sample_rate: int, channels: int) -> None:
        self.playouts: tuple[Playout, ...] = ()
        self.may_pass: Callable[[], bool] = lambda: True
        self.error: Exception | None = None
        self.input_meter, self.output_meter = Meter(sample_rate), Meter(sample_rate)
        self.speech_probability = 0.0
        self._settings = settings
        self._sample_rate = sample_rate
        self._downmix = Downmix(channels, sample_rate)
        self._blocks: SimpleQueue[Floats] = SimpleQueue()
        self._is_closed = False
        self._pauses = Pauses()
        self._load = 0.0
        self._overload = (0.0, "")  # Until when it is shown, and its words.
        self._cleaner = settings.open_cleaner(
            sample_rate, settings.reduction_in_force, self._deliver
        )
        self.block_samples = block_samples(
            settings.block_ms, sample_rate, self._cleaner.hop_samples
        )
        self._thread = threading.Thread(target=self._run, name="voxsieve-pipeline", daemon=True)
        self._thread.start()

    @property
    def delay_seconds(self) -> float:
        waiting = self._blocks.qsize() * self.block_samples
        return (waiting + self._cleaner.delay_samples) / self._sample_rate

    @property
    def trouble(self) -> str | None:
        until, overload = self._overload
        return self._cleaner.trouble or (overload if time.monotonic() < until else None)

    def capture(self, block: Floats) -> None:
        """Take a `(block_samples, channels)` block. It never waits."""
        self._blocks.put(block)

    def close(self) -> None:
        """Drop what is waiting, which may be from a device that we did not choose."""
        self._is_closed = True
        self._blocks.put(np.zeros(0, np.float32))  # Wakes the thread.
        self._thread.join()
        self._cleaner.close()

    def _run(self) -> None:
        behind_seconds, cpu_seconds = 0.0, time.thread_time()
        try:
            while (block := self._next_block()) is not None:
                started = time.monotonic()
                if self.may_pass():
                    self._clean(block)
                before, cpu_seconds = cpu_seconds, time.thread_time()
                seconds = len(block) / self._sample_rate
                weight = min(seconds / LOAD_RESPONSE_SECONDS, 1)
                self._load += weight * ((cpu_seconds - before) / seconds - self._load)
                # One long wait is a stall, from which the model may well catch up.
                behind_seconds += min(time.monotonic() - started, CATCH_UP_SECONDS / 4)
                if self._blocks.qsize() < CATCH_UP_BLOCKS:
                    behind_seconds = 0.0
                elif behind_seconds > CATCH_UP_SECONDS:
                    self._drop_backlog()
                    behind_seconds = 0.0
        except Exception as error:
            self.error = error

    def _next_block(self) -> Floats | None:
        """Blocks that have queued up go together, which costs little more than one."""
        blocks = [self._blocks.get()]
        while len(blocks) < CATCH_UP_BLOCKS and not self._blocks.empty():
            blocks.append(self._blocks.get())
        if self._is_closed:
            return None
        return np.concatenate(blocks) if len(blocks) > 1 else blocks[0]

    def _clean(self, block: Floats) -> None:
        flat = block.reshape(-1)
        if not flat.dot(flat) < MAX_PEAK**2:  # The engine refuses what a broken driver may give.
            block = np.clip(np.nan_to_num(block), -1, 1)
        mono = self._downmix.process(block)
        self.input_meter.add(mono)
        self._cleaner.submit(mono, self._settings.reduction_in_force)

    def _deliver(self, speech: Floats, probability: float) -> None:
        if not len(speech):
            return
        self.speech_probability = probability
        power = self.output_meter.add(speech)
        is_speech = self._pauses.is_speech(power, probability, len(speech) / self._sample_rate)
        for playout in self.playouts:
            playout.write(speech, is_speech, time.monotonic())
        if self._settings.recorder:
            self._settings.recorder.write(speech, self._sample_rate)

    def _drop_backlog(self) -> None:
        while self._blocks.qsize() > 1:  # The last may be the one that `close` wakes us with.
            self._blocks.get()
        words = "this machine is too busy to keep up. Close some programs, or raise --block-ms."
        if self._load > HEAVY_LOAD:
            words = too_slow(self._settings.model_name, self._load)
        until, shown = self._overload
        now = time.monotonic()
        self._overload = (now + WARNING_SECONDS, shown if now < until else words)
