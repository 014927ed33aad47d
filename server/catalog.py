"""The models that a server offers, by name, warmed up and with their measured cost."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from voxsieve.models.bundled import load
from voxsieve.server.steps import Step, run_steps
from voxsieve.streaming.aligned import AlignedStream
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.model import Model
from voxsieve.streaming.samples import Audio

NARROW_RATE, WIDE_RATE = 16_000, 48_000
# The sockets and the protocol, for 50 messages a second. Measured by benchmarks/server/load.py.
TRANSPORT_CORES = 50 * 35e-6
SLOW_FRAME_SECONDS = 100e-6  # Beyond it, a few streams' steps would hold up all the others.
_USUAL_BATCH = 32
_MEASURING_SECONDS = 0.15
_USUAL_STEP_SECONDS = 0.02


@dataclass(frozen=True)
class ServedModel:
    """Costs are CPU seconds for one frame of one stream, in a batch."""

    name: str
    source: str
    model: Model
    narrow_cost: float
    wide_cost: float

    @property
    def is_slow(self) -> bool:
        return self.narrow_cost > SLOW_FRAME_SECONDS

    def frame_cost(self, sample_rate: int) -> float:
        slope = max(self.wide_cost - self.narrow_cost, 0) / (WIDE_RATE - NARROW_RATE)
        return self.narrow_cost + slope * max(sample_rate - NARROW_RATE, 0)

    def cores(self, sample_rate: int) -> float:
        """The share of a core that one live stream takes."""
        frames_per_second = self.model.spec.sample_rate / self.model.spec.hop_samples
        return TRANSPORT_CORES + frames_per_second * self.frame_cost(sample_rate)


def name_models(sources: Iterable[str]) -> dict[str, str]:
    """A file is served under its stem, so that clients never see or send a path."""
    named: dict[str, str] = {}
    for source in sources:
        name = Path(source).stem
        if named.setdefault(name, source) != source:
            raise InputError(f"{named[name]} and {source} would both be served as {name!r}.")
    return named


def prepare(name: str, source: str) -> ServedModel:
    """Load a model, compile all that a client can reach, and time it."""
    model = load(source)
    for sample_rate in (8_000, NARROW_RATE, 22_050, WIDE_RATE):
        for dtype in (np.int16, np.float32):
            steps = _noise_steps(model, sample_rate, 2, dtype)
            for batch in (steps, steps[:1], [replace(steps[0], is_last=True)]):
                _time(batch)
    costs = (_frame_cost(model, sample_rate) for sample_rate in (NARROW_RATE, WIDE_RATE))
    return ServedModel(name, source, model, *costs)


def _frame_cost(model: Model, sample_rate: int) -> float:
    # A core holds few streams of a slow model, so their batches are small.
    alone = min(_time(_noise_steps(model, sample_rate, 1, np.int16)) for _ in range(3))
    streams = min(math.ceil(_USUAL_STEP_SECONDS / alone), _USUAL_BATCH)
    steps = _noise_steps(model, sample_rate, streams, np.int16)
    times = [_time(steps) for _ in range(3)]
    while sum(times) < _MEASURING_SECONDS:
        times.append(_time(steps))
    return min(times) / (2 * streams)  # The least is the one that nothing disturbed.


def _noise_steps(model: Model, sample_rate: int, count: int, dtype: type) -> list[Step]:
    """Two frames for each of `count` new streams."""
    streams = [model.stream(sample_rate, whole_frames=True) for _ in range(count)]
    noise = np.random.default_rng(0).normal(0, 0.1, 2 * streams[0].hop_samples)
    chunk: Audio = (noise * 32768 if dtype is np.int16 else noise).astype(dtype)
    return [Step(AlignedStream(stream), sample_rate, chunk) for stream in streams]


def _time(steps: list[Step]) -> float:
    start = time.perf_counter()
    for result in run_steps(steps):
        if isinstance(result, Exception):
            raise result
    return time.perf_counter() - start
