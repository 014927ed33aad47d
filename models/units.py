"""Whole 16 kHz recordings as gammatone units: their energies, ideal masks and resynthesis."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from voxsieve.streaming.arrays import Floats, Units
from voxsieve.streaming.auditory.features import AuditoryFeatures
from voxsieve.streaming.auditory.gammatone import CHANNELS, HOP, Gammatone, unpack

Labels = NDArray[np.bool_]

BLOCK_FRAMES = 32  # Units take 65 times the memory of their samples.
BANK = Gammatone()


def as_frames(samples: Floats, extra_frames: int = 0) -> Floats:
    """`(frames, 1, hop)`, padded with silence."""
    padded = np.pad(samples.astype(np.float32), (0, -len(samples) % HOP + extra_frames * HOP))
    return padded.reshape(-1, 1, HOP)


def analyze(samples: Floats, extra_frames: int = 0) -> Iterator[Units]:
    """The units of a fresh stream, a block of frames at a time."""
    frames = as_frames(samples, extra_frames)
    state = np.zeros((1, BANK.analysis_state_size), np.float32)
    for start in range(0, len(frames), BLOCK_FRAMES):
        yield BANK.analyze(frames[start : start + BLOCK_FRAMES], state)


def unit_energies(samples: Floats) -> Floats:
    """The cochleagram, `(frames, channels)`. Unit m spans frames m - 1 and m."""
    blocks = (unpack(units[:, 0])[0] for units in analyze(samples))
    energies = np.concatenate([np.einsum("fic,fic->fc", block, block) for block in blocks])
    energies[1:] += energies[:-1].copy()
    return energies


def ideal_mask(speech: Floats, rest: Floats, criterion_db: float = 0) -> Labels:
    """True for the units in which the speech exceeds the rest by more than the local criterion."""
    return unit_energies(speech) > unit_energies(rest) * 10 ** (criterion_db / 10)


def describe(
    samples: Floats, features: AuditoryFeatures, true_periods: Floats | None = None
) -> Iterator[Floats]:
    """The `(frames, count, channels)` features of a fresh stream, a block at a time."""
    state = np.zeros((1, features.state_size), np.float32)
    for index, units in enumerate(analyze(samples)):
        periods = None if true_periods is None else true_periods[index * BLOCK_FRAMES :]
        yield features.extract(units, state, periods)[:, 0]


def tracked_periods(samples: Floats) -> Floats:
    """The tracker's stronger period in each frame, in samples, or zero."""
    return np.concatenate([block[:, 0, 0] for block in describe(samples, _period_alone())])


@cache
def _period_alone() -> AuditoryFeatures:
    return AuditoryFeatures(CHANNELS, "periods")


def resynthesize(samples: Floats, mask: Floats | Labels) -> Floats:
    """Apply a `(frames, channels)` mask as the engine does. The result is aligned."""
    late_frames = BANK.delay_samples // HOP
    gains = np.pad(mask.astype(np.float32), [(0, late_frames), (0, 0)], "edge")[:, None]
    state = np.zeros((1, BANK.synthesis_state_size), np.float32)
    blocks = [
        BANK.synthesize(units, gains[index * BLOCK_FRAMES :][: len(units)], state)
        for index, units in enumerate(analyze(samples, late_frames))
    ]
    return np.concatenate(blocks).ravel()[BANK.delay_samples :][: len(samples)]
