"""Joins the chosen sets of unit features, and their deltas, into one vector for each unit."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from voxsieve.streaming.arrays import Floats, Units
from voxsieve.streaming.auditory.cepstra import gfcc, mfcc, plp, rasta_plp
from voxsieve.streaming.auditory.context import context, harmonics
from voxsieve.streaming.auditory.correlogram import correlate, pitch_features
from voxsieve.streaming.auditory.envelopes import ams
from voxsieve.streaming.auditory.frame import Frame
from voxsieve.streaming.auditory.gammatone import CHANNELS, HOP, unpack
from voxsieve.streaming.auditory.rows import slide
from voxsieve.streaming.auditory.tracker import track
from voxsieve.streaming.errors import InputError

LEVEL_FRAMES = 200  # Long enough to span the pauses between sentences.
PEAK_FRAMES, PEAK_HEADROOM = 80, 1.5  # The level is never far above all of the latest frames.
_LEVEL_SIZE = 2 + PEAK_FRAMES


def pitch(frame: Frame) -> Floats:
    period = track(frame).period if frame.true_period is None else frame.true_period
    return pitch_features(correlate(frame), period)


def periods(frame: Frame) -> Floats:
    """The tracker's two periods themselves, or zeros."""
    return np.array(track(frame)[:2], np.float32)[:, None]


class Kind(NamedTuple):
    measure: Callable[[Frame], Floats]
    size: int
    of_whole_frame: bool = False


_SPECTRAL = {
    "ams": Kind(ams, 15),
    "plp": Kind(plp, 13),
    "rasta-plp": Kind(rasta_plp, 13),
    "gfcc": Kind(gfcc, 31),
    "mfcc": Kind(mfcc, 31),
}
KINDS = {
    **_SPECTRAL,
    "pitch": Kind(pitch, 6),
    "periods": Kind(periods, 2),
    "context": Kind(context, 60),
    "harmonics": Kind(harmonics, 26),
    **{f"frame-{name}": kind._replace(of_whole_frame=True) for name, kind in _SPECTRAL.items()},
}


class FeatureSet(NamedTuple):
    """Written `mfcc`, `mfcc+d` with deltas across time, or `mfcc+dd` with channels too."""

    name: str
    deltas: int

    @property
    def size(self) -> int:
        return KINDS[self.name].size * (1 + self.deltas)

    def __str__(self) -> str:
        return f"{self.name}+{'d' * self.deltas}" if self.deltas else self.name


def parse_features(text: str) -> list[FeatureSet]:
    """Read names that commas separate."""
    sets: dict[str, FeatureSet] = {}
    for word in text.split(","):
        match = re.fullmatch(r"([a-z-]+)(?:\+(dd?))?", word.strip().lower())
        if not match or match[1] not in KINDS:
            raise InputError(
                f"there is no feature named {word!r}. Choose from {', '.join(KINDS)}, and add +d "
                "for deltas across time or +dd for time and channels."
            )
        if match[1] in sets:
            raise InputError(f"the feature {match[1]} is named twice.")
        sets[match[1]] = FeatureSet(match[1], len(match[2] or ""))
    return list(sets.values())


class AuditoryFeatures:
    """Works a frame of a stream at a time: 64 lanes fill the vectors and the cache already."""

    def __init__(self, channels: int, names: str) -> None:
        assert channels == CHANNELS
        self.sets = parse_features(names)
        self.count = sum(own.size for own in self.sets)
        self.state_size = _LEVEL_SIZE
        self._places: dict[tuple[bool, str], slice] = {}
        # One trial frame shows what state the chosen sets ask for.
        trial = np.ones((HOP, CHANNELS), np.float32)
        out = np.empty((self.count, CHANNELS), np.float32)
        level = np.zeros(_LEVEL_SIZE, np.float32)
        self._describe(trial, trial[:, 0], level, self._reserve, None, out)

    def extract(self, units: Units, state: Floats, true_periods: Floats | None = None) -> Floats:
        """Describe units. `true_periods`, one for each frame, stand in for the pitch tracker's."""
        responses, samples = unpack(units)
        features = np.empty((*units.shape[:2], self.count, CHANNELS), np.float32)
        for stream, own in enumerate(state):
            level, recall = own[:_LEVEL_SIZE], partial(self._recall, own)
            for frame, out in enumerate(features[:, stream]):
                period = None if true_periods is None else true_periods[frame]
                newest = np.ascontiguousarray(responses[frame, stream])
                self._describe(newest, samples[frame, stream], level, recall, period, out)
        return features

    def _describe(
        self,
        responses: Floats,
        samples: Floats,
        level: Floats,
        memory: Callable[[bool, str, tuple[int, ...]], Floats],
        true_period: float | None,
        out: Floats,
    ) -> None:
        power = np.float32(np.square(samples).mean())
        if not power:  # Muting says nothing about the room, so all state waits for sound.
            out[...] = 0
            return
        age, gain = _follow_level(power, level)
        frames = [
            Frame(signals, gain, age, partial(memory, whole), true_period)
            for whole, signals in [(False, responses), (True, samples[:, None].copy())]
        ]
        for own in self.sets:
            kind = KINDS[own.name]
            parts, out = out[: own.size].reshape(-1, kind.size, CHANNELS), out[own.size :]
            parts[0] = kind.measure(frames[kind.of_whole_frame])
            if own.deltas:
                before = frames[0].memory(f"{own.name} before", kind.size)
                parts[1] = parts[0] - before if age > 1 else 0
                before[...] = parts[0]
            if own.deltas == 2:
                parts[2, :, 1:] = parts[0, :, 1:] - parts[0, :, :-1]
                parts[2, :, 0] = parts[2, :, 1]

    def _reserve(self, whole: bool, name: str, shape: tuple[int, ...]) -> Floats:
        self._places[whole, name] = slice(self.state_size, self.state_size + math.prod(shape))
        self.state_size += math.prod(shape)
        return np.zeros(shape, np.float32)

    def _recall(self, state: Floats, whole: bool, name: str, shape: tuple[int, ...]) -> Floats:
        return state[self._places[whole, name]].reshape(shape)


def _follow_level(power: np.float32, state: Floats) -> tuple[float, np.float32]:
    """Return the stream's age and gain. A mean alone would remember a bang for many seconds."""
    latest = state[2:]
    slide(latest, np.array([power]))
    state[0] = age = min(float(state[0]) + 1, LEVEL_FRAMES)
    state[1] = min(state[1] + (power - state[1]) / age, PEAK_HEADROOM * latest.max())
    return age, 1 / np.sqrt(state[1])
