"""Takes the DC offset out of a stream."""

import numpy as np

from voxsieve.streaming.arrays import Floats, compiled

OFFSET_STATE_SIZE = 2
OFFSET_MEMORY_FRAMES = 100  # Slow enough to leave the phase of the lowest voices alone.
SILENCE = 1e-10  # -200 dB. Anything fainter would square into slow, denormal numbers.


@compiled
def remove_offset(samples: Floats, state: Floats, out: Floats) -> None:
    """Subtract the running mean, since a DC offset leaks through any filterbank into the speech."""
    total = movement = np.float32(0)
    for i in range(len(samples)):
        total += samples[i]
        movement += abs(samples[i] - samples[0])
    if movement < SILENCE * len(samples):  # Digital silence, at any offset, stays exactly silent.
        out[:] = 0
        return
    mean = total / np.float32(len(samples))
    before = state[0] if state[1] else mean
    state[1] = min(state[1] + 1, OFFSET_MEMORY_FRAMES)
    state[0] = before + (mean - before) / state[1]
    slope = (state[0] - before) / np.float32(len(samples))
    for i in range(len(samples)):
        out[i] = samples[i] - (before + slope * np.float32(i))
