"""A polyphase windowed sinc, which reads samples at any times between them."""

import math

import numpy as np

from voxsieve.streaming.arrays import Floats, compiled

TAPS = 48  # At the lower of the two rates. Half of them are delay: 0.5 ms at 48 kHz.
PHASES = 128  # Interpolated linearly, which keeps the error below the filter's own.
KAISER_BETA = 8.0  # About 80 dB of rejection.
CUTOFF = 0.92  # Of the lower Nyquist frequency, so that the slope ends near it.


def sinc_kernels(step: float) -> Floats:
    """The kernel of each phase, for outputs `step` inputs apart. Half its length is delay."""
    half = math.ceil(TAPS / 2 * max(step, 1))
    cutoff = 1.0 if step == 1 else CUTOFF / max(step, 1)
    times = np.arange(1 - half, half + 1) - np.linspace(0, 1, PHASES + 1)[:, None]
    window = np.i0(KAISER_BETA * np.sqrt(1 - (times / half) ** 2))
    kernels = np.sinc(cutoff * times) * window
    return np.asarray(kernels / kernels.sum(axis=1, keepdims=True), np.float32)


@compiled
def interpolate(line: Floats, kernels: Floats, position: float, step: float, out: Floats) -> None:
    """Fill `out` from `line`, which starts with a kernel's length of history, less one."""
    taps = kernels.shape[1]
    for i in range(len(out)):
        time = position + i * step
        start = min(int(time), len(line) - taps)  # Rounding can carry the last time past the end.
        place = (time - start) * PHASES
        phase = min(int(place), PHASES - 1)
        samples, early, late = line[start : start + taps], kernels[phase], kernels[phase + 1]
        before = after = np.float32(0)
        for tap in range(taps):
            before += samples[tap] * early[tap]
            after += samples[tap] * late[tap]
        out[i] = before + (place - phase) * (after - before)
