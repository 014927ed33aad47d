"""Makes one channel of an input's several, without losing a voice that is in only some of them."""

import numpy as np

from voxsieve.streaming.arrays import Floats

REVIEW_SECONDS = 0.05
MEMORY_SECONDS = 10.0  # Outlasts a pause, in which an empty channel hisses as loud as a used one.
EMPTY_POWER = 0.01  # 20 dB under the loudest channel.
INVERTED_CORRELATION = -0.7  # Some laptops wire their two capsules in opposite polarity.


class Downmix:
    """Averages the channels that are in use, and glides when they change."""

    def __init__(self, channels: int, sample_rate: int) -> None:
        self._sample_rate = sample_rate
        self._covariance = np.zeros((channels, channels))
        self._weights = np.full(channels, 1 / channels, np.float32)
        self._unreviewed: list[Floats] = []

    def process(self, block: Floats) -> Floats:
        """Turn `(samples, channels)` into `(samples,)`."""
        if len(self._weights) == 1:
            return block[:, 0]
        mono = block @ self._weights
        self._unreviewed.append(block)
        if sum(map(len, self._unreviewed)) >= REVIEW_SECONDS * self._sample_rate:
            weights = self._review()
            if (weights != self._weights).any():
                glide = np.linspace(0, 1, len(block), dtype=np.float32)
                mono += glide * (block @ (weights - self._weights))
                self._weights = weights
        return mono

    def _review(self) -> Floats:
        audio = np.concatenate(self._unreviewed)
        self._unreviewed.clear()
        audio -= audio.mean(axis=0)  # An empty channel may still have an offset.
        self._covariance *= 1 - len(audio) / (MEMORY_SECONDS * self._sample_rate)
        self._covariance += audio.T @ audio
        power = self._covariance.diagonal()
        loudest = int(power.argmax())
        # A channel in use is dropped 6 dB lower than it is taken up, so that none flutters.
        used = power >= EMPTY_POWER * power[loudest] * np.where(self._weights, 0.25, 1)
        # The first channel in use sets the polarity: which is loudest may change at any time.
        first = int(used.argmax())
        inverted = self._covariance[first] < INVERTED_CORRELATION * np.sqrt(power * power[first])
        weights: Floats = (np.where(inverted, -1, 1) * used / used.sum()).astype(np.float32)
        return weights
