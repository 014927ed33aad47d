"""Features beyond the paper's, which see past the unit: its past, its neighbours and its frame."""

import numpy as np
from numpy.typing import NDArray

from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.auditory.background import levels
from voxsieve.streaming.auditory.correlogram import correlate, pitch_features
from voxsieve.streaming.auditory.frame import Frame
from voxsieve.streaming.auditory.gammatone import CENTRES_HZ, CHANNELS, SAMPLE_RATE
from voxsieve.streaming.auditory.tracker import SHORTEST_PERIOD, track

PAST_FRAMES = 4
RESOLVED_HARMONICS = 8  # Higher ones share a channel.


def _neighbours(*offsets: int) -> NDArray[np.int64]:
    return np.asarray(np.clip(np.arange(CHANNELS) + np.array(offsets)[:, None], 0, CHANNELS - 1))


_NEAR, _FAR = _neighbours(-4, -2, -1, 1, 2, 4), _neighbours(-9, -5, -2, 2, 5, 9)
_NEXT, _NEXT_BUT_ONE = _neighbours(-1, 1), _neighbours(-2, 2)
_CYCLES_PER_SAMPLE = (CENTRES_HZ / SAMPLE_RATE).astype(np.float32)


def context(frame: Frame) -> Floats:
    """60 levels and differences of levels."""
    now = levels(frame)
    past = frame.history("past levels", now.unit[None], PAST_FRAMES + 1)
    if frame.age == 1:
        past[:] = now.unit
    above_floor, rise = now.unit - now.floor, now.unit - now.recent
    own = [above_floor, rise, now.newest - now.unit, now.unit - now.mean]
    differences = np.concatenate(
        [own, now.unit[_NEAR] - now.unit, above_floor[_FAR], past[[0, 2, 3]] - now.unit]
    )
    differences = 3 * np.arcsinh(differences / 3)  # The first few decibels say the most.
    # With look-ahead, the frame before is the one to label.
    before = frame.history("past differences", differences[:10], 20)[:10]
    frame_wide = [
        _bands(np.array([now.unit, differences[0], differences[1]]), 8),
        _bands(now.recent - now.mean, 4),
    ]
    rows = np.concatenate([[now.unit, now.recent, now.spread], differences, before])
    return _join(rows, np.concatenate(frame_wide))


def harmonics(frame: Frame) -> Floats:
    """26 measures of the fit to the likeliest pitch, with how likely that is."""
    pitch, correlogram = track(frame), correlate(frame)
    fit, _, offset, beat = pitch_features(correlogram, pitch.likeliest_period)[:4]
    chance = np.float32(pitch.chance)
    voiced_fit, voiced_beat = chance * fit, chance * beat
    number = _CYCLES_PER_SAMPLE * np.float32(pitch.likeliest_period)
    comb = np.cos(2 * np.pi * np.maximum(number, 0.5)) * np.maximum(
        1 - number / RESOLVED_HARMONICS, 0
    )
    best_fit = correlogram.responses[SHORTEST_PERIOD:].max(axis=0)
    own = [voiced_fit, voiced_beat, np.arccos(fit), offset, chance * comb, np.arccos(best_fit)]
    own += [voiced_fit[_NEXT].sum(axis=0), voiced_beat[_NEXT_BUT_ONE].sum(axis=0)]
    both_frames = frame.history("past fits", np.array(own, np.float32), 2 * len(own))
    last_period = frame.state("last period", (1,))  # A sudden change of pitch is seldom a voice.
    octaves = np.log2(pitch.likeliest_period / 100)
    leap = min(abs(octaves - last_period[0]), 0.5)
    last_period += 0.2 * chance * (octaves - last_period)
    frame_wide = [
        _bands(voiced_fit, 8)[:4],
        _bands(voiced_beat, 4)[1:],
        np.array([chance, chance * octaves, leap]),
    ]
    return _join(both_frames, np.concatenate(frame_wide))


def _bands(values: Floats, count: int) -> Floats:
    width = CHANNELS // count
    return np.asarray(values.reshape(-1, width).sum(axis=1) / width)


def _join(own: Floats, frame_wide: Floats) -> Floats:
    shared = np.broadcast_to(frame_wide[:, None], (len(frame_wide), CHANNELS))
    return np.concatenate([own, shared], dtype=np.float32)
