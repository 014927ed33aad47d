"""A resampler whose ratio can be trimmed while it runs, to follow another device's clock."""

import math

import numpy as np

from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.interpolation import interpolate, sinc_kernels


class Resampler:
    """Output time 0 is input time `-delay_samples`."""

    def __init__(self, input_rate: int, output_rate: int) -> None:
        self.input_rate = input_rate
        self._step = input_rate / output_rate
        self._kernels = sinc_kernels(self._step)
        self.delay_samples = half = self._kernels.shape[1] // 2
        self._history = np.zeros(2 * half - 1, np.float32)
        self._position = 0.0

    def process(self, samples: Floats, speed: float = 1.0) -> Floats:
        """Resample the next samples. A `speed` above one makes fewer of them."""
        step = self._step * speed
        count = max(math.ceil((len(samples) - self._position) / step), 0)
        line = np.concatenate((self._history, samples))
        out = np.empty(count, np.float32)
        interpolate(line, self._kernels, self._position, step, out)
        self._position = max(self._position + count * step - len(samples), 0.0)
        self._history = line[len(samples) :]
        return out
