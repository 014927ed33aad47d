"""A spectrogram that takes the same memory for any duration."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from voxsieve.streaming.media.reader import Block

_WINDOW_SECONDS = 0.032  # Long enough to show the harmonics of a voice.
_COLUMNS = 2048


class Spectrogram:
    """Power over time and frequency, averaged over channels.

    When the columns are used up, neighbours merge, and each then covers twice the time.
    """

    def __init__(self, sample_rate: int) -> None:
        self.sample_rate = sample_rate
        self.samples = 0
        self._hop = max(1, round(_WINDOW_SECONDS * sample_rate / 4))
        window = np.hanning(4 * self._hop)
        self._window = (window * 2 / window.sum()).astype(np.float32)  # A full-scale sine is 1.
        self._sums = np.zeros((_COLUMNS, 2 * self._hop + 1), np.float32)
        self._frames = 0
        self._frames_per_column = 1
        self._unused: Block | None = None

    def add(self, block: Block) -> None:
        """Take in the next float samples, shaped (samples, channels)."""
        if not len(block):
            return
        self.samples += len(block)
        if self._unused is None:  # Centres the first frame on the first hop.
            self._unused = np.zeros((3 * self._hop // 2, block.shape[1]), np.float32)
        audio = np.concatenate([self._unused, block])
        count = max(0, len(audio) // self._hop - 3)
        self._unused = audio[count * self._hop :]
        if count == 0:
            return
        frames = sliding_window_view(audio, len(self._window), axis=0)[:: self._hop]
        power = (np.abs(np.fft.rfft(frames * self._window)) ** 2).mean(axis=1)
        while self._frames + count > _COLUMNS * self._frames_per_column:
            self._sums[: _COLUMNS // 2] = self._sums[::2] + self._sums[1::2]
            self._sums[_COLUMNS // 2 :] = 0
            self._frames_per_column *= 2
        columns = (self._frames + np.arange(count)) // self._frames_per_column
        firsts = np.flatnonzero(np.diff(columns, prepend=-1))
        self._sums[columns[firsts]] += np.add.reduceat(power, firsts)
        self._frames += count

    def power(self) -> NDArray[np.float32]:
        """The mean power, shaped (columns, frequencies), from 0 Hz to half the sample rate."""
        firsts = np.arange(0, max(self._frames, 1), self._frames_per_column)
        counts = np.clip(self._frames - firsts, 1, self._frames_per_column)
        return np.divide(self._sums[: len(firsts)], counts[:, None], dtype=np.float32)
