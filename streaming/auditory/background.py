"""Follows the level of each channel: now, lately, on average and at its floor."""

from typing import NamedTuple

import numpy as np

from voxsieve.streaming.arrays import Floats, compiled
from voxsieve.streaming.auditory.frame import Frame, once
from voxsieve.streaming.auditory.gammatone import HOP

# Levels are natural logarithms of power: one is 4.3 dB. Rates are per frame.
RANGE = 20  # This far below the input's recent level is as good as silence.
MEAN_FRAMES = 150
RECENT_FRAMES = 8
FLOOR_FALL, FLOOR_RISE = 0.1, 0.012
SETTLING_FRAMES = 4  # The slowest filters take this long to answer a new sound.

_f = np.float32  # A plain constant would widen a compiled loop to float64.


class Levels(NamedTuple):
    """For each channel, relative to the input's recent level."""

    unit: Floats
    newest: Floats  # Of the unit's later half.
    recent: Floats
    mean: Floats
    spread: Floats  # The mean distance from the mean.
    floor: Floats


@once
def levels(frame: Frame) -> Levels:
    return Levels(*_follow(frame.newest, frame.gain, frame.age, frame.memory("levels", 5)))


@compiled
def _follow(newest: Floats, gain: np.float32, age: float, state: Floats) -> Floats:
    """The state is in absolute levels, so that a change of gain does not disturb it."""
    out = np.zeros((6, newest.shape[1]), np.float32)
    for i in range(len(newest)):
        for lane in range(newest.shape[1]):
            out[0, lane] += newest[i, lane] ** 2
    reference = _f(-2) * np.log(gain)
    faintest = np.exp(reference - _f(RANGE))
    count = max(age - SETTLING_FRAMES + 1, 1)
    for lane in range(newest.shape[1]):
        power = out[0, lane] / _f(HOP) + faintest
        level = np.log((power + state[0, lane]) / _f(2))
        recent, mean, spread, floor = state[1, lane], state[2, lane], state[3, lane], state[4, lane]
        recent += (level - recent) / min(count, RECENT_FRAMES)
        mean += (level - mean) / min(count, MEAN_FRAMES)
        spread += (abs(level - mean) - spread) / min(count, MEAN_FRAMES)
        if count < RECENT_FRAMES:
            floor = mean
        elif level < floor:
            floor += FLOOR_FALL * (level - floor)
        else:
            floor += FLOOR_RISE * min(level - floor, 1.5)
        state[0, lane], state[1, lane], state[2, lane] = power, recent, mean
        state[3, lane], state[4, lane] = spread, floor
        out[0, lane], out[1, lane] = level - reference, np.log(power) - reference
        out[2, lane], out[3, lane] = recent - reference, mean - reference
        out[4, lane], out[5, lane] = spread, floor - reference
    return out
