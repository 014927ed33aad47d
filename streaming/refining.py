"""A Fourier filterbank whose mask also corrects phase, and features that let a model see phase.

A 20 ms window cannot part a low harmonic from the noise beside it, but two frames together can.
The mask is `ROWS` rows of bins, end to end.
"""

import numpy as np

from voxsieve.streaming.arrays import Floats, Units, compiled, copy, row
from voxsieve.streaming.levels import TINY_POWER, Levels
from voxsieve.streaming.spec import Spec
from voxsieve.streaming.stft import Stft

ROWS = 4
REACH = 4  # Mask values from 0 to 1 stand for weights from -2 to 2.

_f = np.float32


class RefiningStft:
    """Each unit becomes `gain * (unit * (1 + j turn) + last * (real + j imaginary))`.

    Those four are the rows of the mask. `last` is the bin's unit of the frame before, with the sign
    that a steady tone at the centre of the bin would give it now.
    """

    def __init__(self, spec: Spec, sample_rate: int) -> None:
        self._stft = stft = Stft(spec, sample_rate)
        self.hop_samples, self.delay_samples = stft.hop_samples, stft.delay_samples
        self.frame_size, self.analysis_state_size = stft.frame_size, stft.analysis_state_size
        self.channels, self.mask_size = stft.channels, ROWS * stft.channels
        self.synthesis_state_size = stft.synthesis_state_size + 2 * stft.channels

    def analyze(self, frames: Floats, state: Floats) -> Units:
        return self._stft.analyze(frames, state)

    def synthesize(self, units: Units, mask: Floats, state: Floats) -> Floats:
        gains = np.empty((*mask.shape[:2], self.channels), np.float32)
        _refine(units, mask, state[:, self._stft.synthesis_state_size :], gains)
        return self._stft.synthesize(units, gains, state[:, : self._stft.synthesis_state_size])


class Phases:
    """The rows of `Levels`, and each unit's phase against its last frame and the bin below."""

    count = Levels.count + 4

    def __init__(self, channels: int) -> None:
        self._channels, self._levels = channels, Levels(channels)
        self.state_size = self._levels.state_size + 2 * channels

    def extract(self, units: Units, state: Floats) -> Floats:
        features = np.empty((*units.shape[:2], self.count, self._channels), np.float32)
        split = self._levels.state_size
        features[:, :, : Levels.count] = self._levels.extract(units, state[:, :split])
        _compare(units, state[:, split:], features)
        return features


@compiled
def _refine(units: Units, mask: Floats, state: Floats, gains: Floats) -> None:
    size = gains.shape[2]
    now = np.empty(2 * size, np.float32)
    for stream in range(units.shape[1]):
        last = row(state, stream)
        for frame in range(units.shape[0]):
            parts, rows = units[frame, stream].view(np.float32), mask[frame, stream]
            copy(rows[:size], gains[frame, stream])
            _unzip(parts, now)
            turns, reals, imaginaries = rows[size:], rows[2 * size :], rows[3 * size :]
            x, y, last_x, last_y = now[:size], now[size:], last[:size], last[size:]
            # The last frame must not ring on into digital silence.
            for i in range(min(units.shape[2], size) if now.any() else 0):
                turn, real = _weight(turns[i]), _weight(reals[i])
                imaginary = _weight(imaginaries[i])
                parts[2 * i] = x[i] - turn * y[i] + real * last_x[i] - imaginary * last_y[i]
                parts[2 * i + 1] = y[i] + turn * x[i] + real * last_y[i] + imaginary * last_x[i]
            _remember(now, last)


@compiled
def _weight(share: float) -> np.float32:
    return _f(REACH) * (_f(share) - _f(0.5))


@compiled
def _compare(units: Units, state: Floats, features: Floats) -> None:
    size = features.shape[3]
    now = np.empty(2 * size, np.float32)
    x, y = now[:size], now[size:]
    for stream in range(units.shape[1]):
        last = row(state, stream)
        for frame in range(units.shape[0]):
            out = features[frame, stream, -4:]
            _unzip(units[frame, stream].view(np.float32), now)
            _angles(x, y, last[:size], last[size:], out[0], out[1])
            out[2, 0] = out[3, 0] = 0
            _angles(x[1:], y[1:], x, y, out[2, 1:], out[3, 1:])
            _remember(now, last)


@compiled
def _angles(x: Floats, y: Floats, to_x: Floats, to_y: Floats, cosine: Floats, sine: Floats) -> None:
    """Twice the cosine and sine between units of equal size, and less as their sizes part."""
    for i in range(len(x)):
        power = x[i] * x[i] + y[i] * y[i] + to_x[i] * to_x[i] + to_y[i] * to_y[i]
        scale = _f(4) / (power + _f(TINY_POWER))
        cosine[i] = (x[i] * to_x[i] + y[i] * to_y[i]) * scale
        sine[i] = (y[i] * to_x[i] - x[i] * to_y[i]) * scale


@compiled
def _unzip(parts: Floats, now: Floats) -> None:
    """All real parts, then all imaginary ones. Bins that the rate does not reach are zero."""
    x, y = now[: len(now) // 2], now[len(now) // 2 :]
    bins = min(len(parts) // 2, len(x))
    for i in range(bins):
        x[i], y[i] = parts[2 * i], parts[2 * i + 1]
    x[bins:] = y[bins:] = 0


@compiled
def _remember(now: Floats, last: Floats) -> None:
    """In half a window, a tone at the centre of an odd bin turns by half a circle."""
    size = len(now) // 2
    for start in (0, size):
        source, target = now[start : start + size], last[start : start + size]
        for i in range(size):
            target[i] = -source[i] if i & 1 else source[i]
