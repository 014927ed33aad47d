"""Unit features for the recurrent family: how each unit's level compares with others'.

All are ratios, so a quiet recording looks exactly like a loud one.
"""

import numpy as np

from voxsieve.streaming.arrays import Floats, Units, compiled, compiled_brief, copy, row

# Levels are natural logarithms of power: one is 4.3 dB. Rates are per frame.
PEAK_RISE = 0.5  # One click does not set the peak alone.
PEAK_FALL = 0.007  # 3 dB a second: the last sentence is still the reference for the next.
RANGE = 20  # 87 dB below the peak is as good as silence.
MEAN_FRAMES = 50
LIMIT = 4  # Features stay within ±LIMIT, which fixes their int8 scale.
TINY_POWER = 1e-30

_f = np.float32  # A plain constant would widen a compiled loop to float64.


class Levels:
    """Each unit against the recent peak, its own mean, its last frame and its neighbours."""

    count = 4

    def __init__(self, channels: int) -> None:
        self._channels = channels
        self.state_size = 2 + 2 * channels

    def extract(self, units: Units, state: Floats) -> Floats:
        """Describe spectra. Bins that the stream's rate does not reach count as silent."""
        levels = np.empty((*units.shape[:2], self._channels), np.float32)
        loudness = np.empty(units.shape[:2], np.float32)
        _measure(units, levels, loudness)
        np.log(levels, out=levels)  # NumPy's logarithm is vectorised; numba's is not.
        features = np.empty((*units.shape[:2], self.count, self._channels), np.float32)
        _compare(levels, loudness, state, features)
        return features


@compiled_brief
def _measure(units: Units, powers: Floats, loudness: Floats) -> None:
    channels = powers.shape[2]
    bins = min(units.shape[2], channels)
    for frame in range(units.shape[0]):
        for stream in range(units.shape[1]):
            parts, power = units[frame, stream].view(np.float32), powers[frame, stream]
            for i in range(bins):
                power[i] = parts[2 * i] ** 2 + parts[2 * i + 1] ** 2 + _f(TINY_POWER)
            power[bins:] = TINY_POWER
            # 150 to 3,500 Hz, which every rate and telephone carries and rumble does not reach.
            voice, total = power[channels // 50 : channels * 7 // 16], _f(0)
            for i in range(len(voice)):
                total += voice[i]
            loudness[frame, stream] = total / _f(len(voice))


@compiled_brief
def _compare(levels: Floats, loudness: Floats, state: Floats, features: Floats) -> None:
    for stream in range(levels.shape[1]):
        own = row(state, stream)
        for frame in range(levels.shape[0]):
            out = features[frame, stream]
            if loudness[frame, stream] < 2 * TINY_POWER:
                # Muting says nothing about the room, so the trackers wait for sound to return.
                out[0] = -LIMIT
                out[1:] = 0
            else:
                _follow_peak(np.log(loudness[frame, stream]), own)
                _compare_frame(levels[frame, stream], own[0], own[1], own[2:], out)


@compiled
def _follow_peak(loudness: float, state: Floats) -> None:
    peak = state[0] if state[1] else loudness
    state[0] = peak + PEAK_RISE * (loudness - peak) if loudness > peak else peak - PEAK_FALL
    state[1] = min(state[1] + 1, MEAN_FRAMES)


@compiled
def _compare_frame(level: Floats, peak: float, seen: float, state: Floats, out: Floats) -> None:
    size = len(level)
    mean, last = state[:size], state[size:]
    for i in range(size):
        level[i] = max(level[i], peak - _f(RANGE))
    if seen == 1:
        copy(level, last)
    mean_rate = _f(1 / seen)
    # One short loop for each output keeps them all vectorised.
    for i in range(size):
        out[0, i] = _squash(level[i] - peak, 0.3, 2)
    for i in range(size):
        mean[i] += mean_rate * (level[i] - mean[i])
        out[1, i] = _squash(level[i] - mean[i], 0.35, 0)
    for i in range(size):
        out[2, i] = _squash(level[i] - last[i], 0.35, 0)
        last[i] = level[i]
    out[3, 0] = out[3, size - 1] = 0
    for i in range(size - 2):
        out[3, i + 1] = _squash(level[i + 1] - _f(0.5) * (level[i] + level[i + 2]), 0.5, 0)


@compiled
def _squash(difference: float, scale: float, offset: float) -> np.float32:
    return min(max(_f(difference) * _f(scale) + _f(offset), _f(-LIMIT)), _f(LIMIT))
