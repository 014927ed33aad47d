"""What the pipeline asks of whatever removes the noise, and the cleaner that runs a model here."""

import time
from collections.abc import Callable
from typing import Protocol

import numpy as np

from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.model import Model

TRIAL_FRAMES = 10

Deliver = Callable[[Floats, float], None]
"""Takes speech and its speech probability, in any amounts, from any one thread."""


class Cleaner(Protocol):
    """Takes whole frames, and delivers their speech at once or later."""

    hop_samples: int

    @property
    def delay_samples(self) -> int:
        """How far what was delivered lags what was submitted."""

    @property
    def trouble(self) -> str | None:
        """Why nothing comes back for now."""

    def submit(self, block: Floats, max_reduction_db: float | None) -> None: ...

    def close(self) -> None: ...


OpenCleaner = Callable[[int, float | None, Deliver], Cleaner]
"""Takes the sample rate and the first `max_reduction_db`."""


class LocalCleaner:
    trouble = None

    def __init__(
        self, model: Model, sample_rate: int, max_reduction_db: float | None, deliver: Deliver
    ) -> None:
        self._stream = model.stream(
            sample_rate, max_reduction_db=max_reduction_db, whole_frames=True
        )
        self._own_db = model.spec.max_reduction_db
        self._deliver = deliver
        self.hop_samples = self._stream.hop_samples
        self.delay_samples = self._stream.delay_samples

    def submit(self, block: Floats, max_reduction_db: float | None) -> None:
        decibels = self._own_db if max_reduction_db is None else max_reduction_db
        if decibels != self._stream.max_reduction_db:
            self._stream.max_reduction_db = decibels
        self._deliver(self._stream.process(block), self._stream.speech_probability)

    def close(self) -> None:
        pass


def rehearse(model: Model, name: str, sample_rate: int, block_ms: float) -> None:
    """Compile the engine before audio flows, and refuse a model that cannot keep up."""
    stream = model.stream(sample_rate, whole_frames=True)
    length = block_samples(block_ms, sample_rate, stream.hop_samples)
    block = np.random.default_rng(0).uniform(-0.1, 0.1, length).astype(np.float32)
    stream.process(block)
    started = time.thread_time()
    for _ in range(TRIAL_FRAMES):
        stream.process(block)
    load = (time.thread_time() - started) * sample_rate / (TRIAL_FRAMES * length)
    if load > 1:
        raise InputError(too_slow(name, load))


def block_samples(block_ms: float, sample_rate: int, hop_samples: int) -> int:
    """The whole number of frames that is nearest to `block_ms`."""
    return hop_samples * max(round(block_ms / 1000 * sample_rate / hop_samples), 1)


def too_slow(name: str, load: float) -> str:
    return (
        f"the model {name} is too slow for real time on this machine: it needs {load:.0%} of a "
        "core. Choose a smaller --model, a longer --block-ms, or a --server."
    )
