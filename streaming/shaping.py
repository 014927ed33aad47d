"""Mask shaping: a floor under the mask, which limits the reduction and glides when it changes.

`floor + (1 - floor) * mask` is the same as mixing the delayed input back in. It is done that way,
on samples, so that a floor of one returns the input bit for bit through any filterbank.
"""

import math
from numbers import Real
from typing import Any

import numpy as np

from voxsieve.streaming.arrays import Floats, compiled_brief, row
from voxsieve.streaming.delay import push
from voxsieve.streaming.errors import InputError

WANTED, CURRENT, SETTINGS_SIZE = 0, 1, 2
GLIDE_PER_FRAME = 0.25  # From bypass to no limit in four frames: quick, and with no click.
LARGEST_REST = 32767 / 32768


def floor_for(max_reduction_db: object) -> float:
    """The lowest gain that a limit on reduction allows."""
    decibels: Any = max_reduction_db
    if not isinstance(max_reduction_db, Real) or type(decibels) is bool or not decibels >= 0:
        raise InputError(f"max_reduction_db must be a number, 0 or more, not {decibels!r}.")
    return 0.0 if decibels > 300 else 10 ** (-float(decibels) / 20)


@compiled_brief
def limit_reduction(frames: Floats, speech: Floats, state: Floats) -> None:
    """Mix the input `frames` into `speech`, in place. The state ends with their delay line."""
    hop = frames.shape[2]
    for stream in range(frames.shape[1]):
        own = row(state, stream)
        line = own[SETTINGS_SIZE:]
        for frame in range(frames.shape[0]):
            before, gap = own[CURRENT], own[WANTED] - own[CURRENT]
            near = abs(gap) <= GLIDE_PER_FRAME
            own[CURRENT] = own[WANTED] if near else before + math.copysign(GLIDE_PER_FRAME, gap)
            slope = (own[CURRENT] - before) / np.float32(hop)
            out = speech[frame, stream]
            for i in range(hop):
                floor = before + slope * np.float32(i)
                mixed = line[i] if floor == 1 else out[i] + floor * (line[i] - out[i])
                # Keeps input minus speech within int16, so that speech plus rest is exact.
                reach = max(abs(line[i]), np.float32(LARGEST_REST))
                out[i] = min(max(mixed, line[i] - reach), line[i] + reach)
            push(frames[frame, stream], line)
