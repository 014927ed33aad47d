"""What the adapters share: one stream for each talker of 16-bit audio."""

import os
from collections import OrderedDict
from collections.abc import Hashable

import numpy as np

from voxsieve.models.bundled import load
from voxsieve.streaming.model import Model
from voxsieve.streaming.stream import Stream

ModelChoice = Model | str | os.PathLike[str]

TALKERS_KEPT = 256  # Frameworks do not say who has left. This is more than one core can serve.
WARM_UP_FORMATS = [(16_000, 1), (48_000, 1), (48_000, 2)]  # Between them they use every loop.


class Talkers:
    """A talker starts afresh when its rate or channels change, and after a pause in filtering."""

    def __init__(self, model: ModelChoice, max_reduction_db: float | None) -> None:
        self._model = model if isinstance(model, Model) else load(model)
        self._streams: OrderedDict[Hashable, tuple[tuple[int, int], Stream]] = OrderedDict()
        self._enabled = True
        self.max_reduction_db = max_reduction_db

    @property
    def enabled(self) -> bool:
        return self._enabled

    @enabled.setter
    def enabled(self, enabled: bool) -> None:
        self._enabled = enabled
        if not enabled:  # What a stream holds back would be stale by the time it came out.
            self.forget_all()

    @property
    def max_reduction_db(self) -> float | None:
        return self._max_reduction_db

    @max_reduction_db.setter
    def max_reduction_db(self, decibels: float | None) -> None:
        spare = self._model.stream(self._model.spec.sample_rate, max_reduction_db=decibels)
        self._max_reduction_db = decibels
        for _, stream in self._streams.values():
            stream.max_reduction_db = spare.max_reduction_db

    @property
    def speech_probability(self) -> float:
        """Of the talker who was heard last."""
        latest = next(reversed(self._streams.values()), None)
        return latest[1].speech_probability if latest else 0.0

    def __contains__(self, talker: Hashable) -> bool:
        return talker in self._streams

    def warm_up(self, sample_rate: int, channels: int) -> None:
        """Load the engine's compiled loops, which would otherwise hold up the first frames."""
        spare = self._model.stream(sample_rate)
        for samples in (1, spare.hop_samples, 2 * spare.hop_samples):
            spare.process(np.zeros((samples, channels), np.int16))

    def warm_up_for_any_rate(self) -> None:
        for sample_rate, channels in WARM_UP_FORMATS:
            self.warm_up(sample_rate, channels)

    def process(
        self, talker: Hashable, audio: bytes | memoryview, sample_rate: int, channels: int
    ) -> bytes:
        """Return as many interleaved samples as were given, a stream's delay late."""
        known = self._streams.get(talker)
        if not known or known[0] != (sample_rate, channels):
            stream = self._model.stream(sample_rate, max_reduction_db=self._max_reduction_db)
            known = self._streams[talker] = ((sample_rate, channels), stream)
            if len(self._streams) > TALKERS_KEPT:
                self._streams.popitem(last=False)
        self._streams.move_to_end(talker)
        return known[1].process(np.frombuffer(audio, np.int16).reshape(-1, channels)).tobytes()

    def forget(self, talker: Hashable) -> None:
        self._streams.pop(talker, None)

    def forget_all(self) -> None:
        self._streams.clear()
