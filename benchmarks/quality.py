"""Scores voxsieve and the peers on the same pairs of recordings."""

import numpy as np
import scipy.signal
import soxr

from voxsieve.models.evaluation import recorded_cases
from voxsieve.models.scoring import Scores, score, score_model

LONGEST_DELAY_SECONDS = 0.1


def read_set(folder):
    return [pair for case in recorded_cases(folder / "clean", folder / "noisy") for pair in case()]


def unprocessed(pairs):
    return Scores.mean(score(pair, pair.noisy) for pair in pairs)


def ours(pairs, model):
    return Scores.mean(score_model(pair, model) for pair in pairs)


def theirs(pairs, peer):
    """A peer gets audio at its own rate, and has its delay found and removed."""
    outputs = []
    for pair in pairs:
        padded = np.pad(pair.noisy, (0, int(LONGEST_DELAY_SECONDS * pair.sample_rate) * 2))
        cleaned = peer.open()(soxr.resample(padded, pair.sample_rate, peer.sample_rate))
        outputs.append(soxr.resample(cleaned, peer.sample_rate, pair.sample_rate))
    delay = int(np.median(list(map(_delay, pairs, outputs, strict=True))))
    return Scores.mean(
        score(pair, out[delay : delay + len(pair.clean)])
        for pair, out in zip(pairs, outputs, strict=True)
    )


def _delay(pair, output):
    # Differences weigh the treble, where a peer's high-pass filter does not shift the phase.
    correlation = scipy.signal.correlate(np.diff(output), np.diff(pair.clean), "valid")
    return correlation[: int(LONGEST_DELAY_SECONDS * pair.sample_rate)].argmax()
