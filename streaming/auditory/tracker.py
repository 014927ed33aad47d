"""A causal hidden Markov tracker of up to two pitches, on the correlogram.

As in Wu, Wang and Brown's tracker, a state is no pitch, one or two, and each channel supports
whichever of a state's periods it fits better. Forward filtering takes the place of their Viterbi
search, which needs the whole recording.
"""

from typing import NamedTuple

import numpy as np

from voxsieve.streaming.arrays import Floats, compiled
from voxsieve.streaming.auditory.background import levels
from voxsieve.streaming.auditory.correlogram import LONGEST_PERIOD, correlate
from voxsieve.streaming.auditory.envelopes import DECIMATION
from voxsieve.streaming.auditory.frame import Frame, once
from voxsieve.streaming.auditory.gammatone import CHANNELS
from voxsieve.streaming.auditory.rows import product

SHORTEST_PERIOD = 32  # 500 Hz.
CANDIDATES = 95  # 2.2% apart. With "no pitch" they make whole vectors.
NONE = CANDIDATES  # The last row and column of the belief: this track has no pitch.

# These were fitted to Praat's pitch of clean training speech, on its mixtures at 0 dB.
# Low channels hold one harmonic, whose phase counts. In high ones harmonics beat, in the envelope.
RESPONSE_WEIGHTS = [1.5, 1.5, 0.7, 0.1, 0.1, 0.1, 0, 0]  # From the lowest channel to the highest.
ENVELOPE_WEIGHTS = [0, 0, 0, 0.1, 0.5, 0.35, 0.15, 0]
MULTIPLE_PENALTY = 0.45  # Whatever fits a period fits its multiples too.
USUAL_PERIOD, UNUSUAL_PENALTY = 110, 3.0
PITCH_PENALTY, SECOND_PITCH_PENALTY = 3.0, 0.0
TRUST = 1.5  # Of each frame's evidence, against the belief from before.
GLIDE = 2.0  # In candidates a frame.
START_CHANCE, STOP_CHANCE = 0.25, 0.25

_PERIODS = np.geomspace(SHORTEST_PERIOD, LONGEST_PERIOD, CANDIDATES)
_SPACING = _PERIODS[1] / _PERIODS[0]
_LAG_RANGES = np.rint(_PERIODS[:, None] * _SPACING ** np.array([-0.5, 0.5])).astype(np.int64)
_ENVELOPE_LAGS = np.maximum(
    1 - abs(_PERIODS[:, None] / DECIMATION - np.arange(LONGEST_PERIOD // DECIMATION + 1)), 0
).astype(np.float32)
_RESPONSE_WEIGHTS, _ENVELOPE_WEIGHTS = (
    np.interp(np.linspace(0, 7, CHANNELS), range(8), knots).astype(np.float32)
    for knots in (RESPONSE_WEIGHTS, ENVELOPE_WEIGHTS)
)
_MULTIPLES = np.rint(np.log([2, 3, 5]) / np.log(_SPACING)).astype(np.int64)
_PENALTIES = (PITCH_PENALTY + UNUSUAL_PENALTY * np.log(_PERIODS / USUAL_PERIOD) ** 2).astype("f")


def _transitions() -> Floats:
    """For one track, from the column's state to the row's."""
    apart = abs(np.arange(CANDIDATES) - np.arange(CANDIDATES)[:, None]) / GLIDE
    glides = np.exp(-apart) * (apart <= 4)
    matrix = np.full((NONE + 1, NONE + 1), START_CHANCE / CANDIDATES, np.float32)
    matrix[:NONE, :NONE] = (1 - STOP_CHANCE) * glides / glides.sum(axis=0)
    matrix[NONE, :NONE], matrix[NONE, NONE] = STOP_CHANCE, 1 - START_CHANCE
    return matrix


_TRANSITIONS = _transitions()


class Pitch(NamedTuple):
    """Periods are in samples, and zero where there is none."""

    period: float  # The stronger one.
    second_period: float
    likeliest_period: float  # Even where no pitch is likelier.
    chance: float  # That there is any pitch.


@once
def track(frame: Frame) -> Pitch:
    correlogram, level = correlate(frame), levels(frame)
    # A unit counts as far as it stands out from the steady noise and is among the loudest.
    standing = 2 * (level.unit - level.floor) + 0.6 * level.recent - 0.3 * level.unit.max() + 1.1
    weights = 0.5 + 0.5 * np.tanh(standing / 2)
    own = weights * _RESPONSE_WEIGHTS
    beats = product(_ENVELOPE_LAGS, correlogram.envelopes[: _ENVELOPE_LAGS.shape[1]])
    support = _support(correlogram.responses, own, beats, weights * _ENVELOPE_WEIGHTS)
    belief = frame.state("pitch", (NONE + 1, NONE + 1))
    first, second = _believe(support, belief, frame.age == 1)
    period, chance = _refine(correlogram.responses, own, first), 1 - float(belief[NONE, NONE])
    if chance < 0.5:
        return Pitch(0, 0, period, chance)
    second_period = 0 if second == NONE else _refine(correlogram.responses, own, second)
    return Pitch(period, second_period, period, chance)


@compiled
def _support(responses: Floats, weights: Floats, beats: Floats, beat_weights: Floats) -> Floats:
    """How much better than the average candidate each one fits each channel."""
    support = np.zeros((CANDIDATES, CHANNELS), np.float32)
    mean = np.zeros(CHANNELS, np.float32)
    for k in range(CANDIDATES):
        own = support[k]
        for lag in range(_LAG_RANGES[k, 0], _LAG_RANGES[k, 1] + 1):
            for c in range(CHANNELS):
                own[c] = max(own[c], responses[lag, c])
        for c in range(CHANNELS):
            beat = max(beats[k, c], np.float32(0))
            own[c] = weights[c] * own[c] * own[c] + beat_weights[c] * beat * beat
            mean[c] += own[c] / np.float32(CANDIDATES)
    return support - mean


def _believe(support: Floats, belief: Floats, is_first: bool) -> tuple[int, int]:
    """Move the belief in each pair of candidates on by a frame, and return the likeliest."""
    if is_first:
        belief[NONE, NONE] = 1
    scores = _score_pairs(support, _PENALTIES, SECOND_PITCH_PENALTY)
    likelihood = np.exp(np.maximum(TRUST * (scores - scores.max()), -40))
    halfway = np.ascontiguousarray(product(_TRANSITIONS, belief).T)
    np.multiply(product(_TRANSITIONS, halfway), likelihood, out=belief)
    belief /= belief.sum()
    np.maximum(belief, 1e-12, out=belief)  # Nothing is ruled out for good, or becomes denormal.
    heard = belief[:NONE].sum(axis=1)
    first = int(heard.argmax())
    second = NONE if belief[first, NONE] > heard[first] / 2 else int(belief[first, :NONE].argmax())
    return (
        (second, first)
        if scores[second, NONE] > scores[first, NONE] and second != NONE
        else (first, second)
    )


@compiled
def _score_pairs(support: Floats, penalties: Floats, second_penalty: float) -> Floats:
    """The log-likelihood of each state, against that of no pitch."""
    alone, costs = support.sum(axis=1), penalties.copy()
    for steps in _MULTIPLES:
        for k in range(steps, CANDIDATES):
            costs[k] += MULTIPLE_PENALTY * max(alone[k - steps], 0)
    scores = np.zeros((NONE + 1, NONE + 1), np.float32)
    for i in range(CANDIDATES):
        scores[i, NONE] = scores[NONE, i] = alone[i] - costs[i]
        for j in range(i + 1):
            total = np.float32(0)
            for c in range(CHANNELS):
                total += max(support[i, c], support[j, c])
            scores[i, j] = scores[j, i] = total - costs[i] - costs[j] - second_penalty
    return scores


@compiled
def _refine(responses: Floats, weights: Floats, candidate: int) -> float:
    """The peak of the summed correlations near a candidate, between samples."""
    low, high = _LAG_RANGES[candidate, 0] - 2, min(_LAG_RANGES[candidate, 1] + 3, len(responses))
    sums = (responses[low:high] * weights).sum(axis=1)
    peak = 1 + sums[1:-1].argmax()
    curve = 2 * sums[peak] - sums[peak - 1] - sums[peak + 1]
    shift = (sums[peak + 1] - sums[peak - 1]) / (2 * curve) if curve > 0 else 0.0
    return float(low + peak + min(max(shift, -0.5), 0.5))
