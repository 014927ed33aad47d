"""A delay line, for the units that wait for look-ahead and the input that waits for its speech."""

import numpy as np

from voxsieve.streaming.arrays import Floats, Units, compiled, copy, row


def delay_units(units: Units, state: Floats) -> Units:
    """Delay each stream's units by as many frames as its state holds."""
    values = units.view(np.float32).reshape(*units.shape[:2], -1)
    late = np.empty_like(values)
    _delay(values, state, late)
    return late.view(units.dtype).reshape(units.shape)


@compiled
def _delay(values: Floats, state: Floats, late: Floats) -> None:
    for stream in range(values.shape[1]):
        line = row(state, stream)
        for frame in range(values.shape[0]):
            copy(line[: values.shape[2]], late[frame, stream])
            push(values[frame, stream], line)


@compiled
def push(values: Floats, line: Floats) -> None:
    """Append to a line that is at least as long, dropping its oldest values."""
    copy(line[len(values) :], line)
    copy(values, line[len(line) - len(values) :])
