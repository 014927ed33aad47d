"""Confidence intervals for means over recordings."""

import math
from typing import NamedTuple

import numpy as np
import scipy.stats
from numpy.typing import ArrayLike


class Interval(NamedTuple):
    """A mean, and how far its 95% interval reaches to each side."""

    mean: float
    margin: float

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval is on that side of zero, and otherwise 0."""
        return int(np.sign(self.mean)) if abs(self.mean) > self.margin else 0


def interval(totals: ArrayLike, counts: ArrayLike = 1) -> Interval:
    """Student's interval for a mean over independent recordings. With only one, it is endless.

    A recording may bring the total of several related values, such as its channels or its words.
    This is Cochran's ratio estimator, which takes them as one observation.
    """
    totals, counts = np.broadcast_arrays(totals, counts)
    mean, size = float(totals.sum() / counts.sum()), len(totals)
    if size < 2:
        return Interval(mean, math.inf)
    error = np.std(totals - mean * counts, ddof=1) / (counts.mean() * size**0.5)
    return Interval(mean, float(scipy.stats.t.ppf(0.975, size - 1) * error))
