"""A resampler whose ratio can be trimmed while it runs, to follow another device's clock."""

import math

import numpy as np

from voxsieve.streaming.arrays import Floats, compiled

TAPS = 48  # At the lower of the two rates. Half of them are delay: 0.5 ms at 48 kHz.
PHASES = 128  # Interpolated linearly, which keeps the error below the filter's own.
KAISER_BETA = 8.0  # About 80 dB of rejection.
CUTOFF = 0.92  # Of the lower Nyquist frequency, so that the slope ends near it.


class Resampler:
    """A polyphase windowed sinc. Output time 0 is input time `-delay_samples`."""

    def __init__(self, input_rate: int, output_rate: int) -> None:
        self.input_rate = input_rate
        self._step = input_rate / output_rate
        self.delay_samples = half = math.ceil(TAPS / 2 * max(self._step, 1))
        cutoff = 1.0 if input_rate == output_rate else CUTOFF / max(self._step, 1)
        times = np.arange(1 - half, half + 1) - np.linspace(0, 1, PHASES + 1)[:, None]
        window = np.i0(KAISER_BETA * np.sqrt(1 - (times / half) ** 2))
        kernels = np.sinc(cutoff * times) * window
        self._kernels = (kernels / kernels.sum(axis=1, keepdims=True)).astype(np.float32)
        self._history = np.zeros(2 * half - 1, np.float32)
        self._position = 0.0

    def process(self, samples: Floats, speed: float = 1.0) -> Floats:
        """Resample the next samples. A `speed` above one makes fewer of them."""
        step = self._step * speed
        count = max(math.ceil((len(samples) - self._position) / step), 0)
        line = np.concatenate((self._history, samples))
        out = np.empty(count, np.float32)
        _interpolate(line, self._kernels, self._position, step, out)
        self._position = max(self._position + count * step - len(samples), 0.0)
        self._history = line[len(samples) :]
        return out


@compiled
def _interpolate(line: Floats, kernels: Floats, position: float, step: float, out: Floats) -> None:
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
