"""Measures a signal's level."""

import math

from voxsieve.streaming.arrays import Floats

RESPONSE_SECONDS = 0.1
LOWEST_DB = -120.0


class Meter:
    """One thread feeds it, and any may read it.

    Attributes:
        silent_seconds: For how long every sample has been zero.
    """

    def __init__(self, sample_rate: int) -> None:
        self.silent_seconds = 0.0
        self._sample_rate = sample_rate
        self._power = 0.0

    @property
    def level_db(self) -> float:
        """RMS, against full scale."""
        return 10 * math.log10(max(self._power, 10 ** (LOWEST_DB / 10)))

    def add(self, samples: Floats) -> float:
        """Return the mean square of these samples."""
        seconds = len(samples) / self._sample_rate
        power = float(samples.dot(samples)) / len(samples)
        self._power += (power - self._power) * -math.expm1(-seconds / RESPONSE_SECONDS)
        self.silent_seconds = 0.0 if power else self.silent_seconds + seconds
        return power
