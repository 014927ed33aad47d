"""Draws a band's training units in equal numbers from each group: sections 2.4 and 2.6."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxsieve.streaming.arrays import Floats

EMPHASIS = 0.7  # Units are drawn by this power of their power, and weighted by the rest.
TINY = 1e-12  # A band that never sounds still has units to draw.


class Draw(NamedTuple):
    """Distinct units in rising order. One that came up several times weighs as much more."""

    units: NDArray[np.int64]
    weights: NDArray[np.float64]


def groups_of(dominant: NDArray[np.bool_], mask: Floats | None) -> NDArray[np.int8]:
    """Units are grouped by their label, and by whether the last layer's `mask` got it right."""
    wrong = np.zeros_like(dominant) if mask is None else (mask > 0.5) != dominant
    return np.asarray(dominant + 2 * wrong, np.int8)


def draw_uniformly(
    groups: NDArray[np.int8], power: Floats, count: int, random: np.random.Generator
) -> Draw:
    """As the paper does: within a group, all units that sound are alike."""
    units, times, _ = _draw(groups, np.where(power > 0, 1, TINY), count, random)
    return Draw(units, times)


def draw_by_power(
    groups: NDArray[np.int8], power: Floats, count: int, random: np.random.Generator
) -> Draw:
    """The weights undo the balance, so that the mean vote is the mask with the least error."""
    worth = np.asarray(power.astype(np.float64) + TINY, np.float64)
    units, times, expected = _draw(groups, np.power(worth, EMPHASIS), count, random)
    weights = worth[units] * times / expected
    return Draw(units, weights / weights.mean())


def _draw(
    groups: NDArray[np.int8], odds: NDArray[np.float64], count: int, random: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float64]]:
    """The units drawn, how often each was, and how often it was expected to be."""
    totals = np.bincount(groups, odds)
    present = np.flatnonzero(totals)
    each = count // len(present)
    drawn = [
        random.choice(len(odds), each, p=odds * (groups == group) / totals[group])
        for group in present
    ]
    units, times = np.unique(np.concatenate(drawn), return_counts=True)
    return units, times.astype(np.float64), each * odds[units] / totals[groups[units]]
