"""Turns the SVMs' margins into chances, as Platt did, on units that they were not fitted to."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from voxsieve.models.svm.examples import Table
from voxsieve.models.svm.machines import LARGEST_DECISION, Machine, in_parallel
from voxsieve.models.units import Labels
from voxsieve.streaming.arrays import Floats

SPEECH_WEIGHT = 1.5  # A lost unit of speech does more harm than a kept unit of noise.
SURE_LOGIT = 10
USUAL_SLOPE = 3
VOICE_CHANNELS = 8  # A frame has speech if this many of its units do.


class Calibration(NamedTuple):
    """Logits are slopes times margins, plus biases."""

    slopes: Floats
    biases: Floats
    voice_slopes: Floats  # These are summed over the channels.
    voice_bias: float


def calibrate(machines: list[Machine], table: Table) -> Calibration:
    def decide(channel: int) -> Floats:
        margins = machines[channel].decide(table.features[channel])
        return np.clip(margins, -LARGEST_DECISION, LARGEST_DECISION)

    margins = np.array(in_parallel(decide, range(len(machines))))
    lines = map(_platt, machines, margins, table.labels, strict=True)
    slopes, biases = np.array(list(lines), np.float32).T
    voice = table.labels.sum(axis=0) >= VOICE_CHANNELS
    if not _has_both(voice):
        mean = np.full(len(machines), USUAL_SLOPE / len(machines), np.float32)
        return Calibration(slopes, biases, mean, USUAL_SLOPE)
    fitted = LogisticRegression(solver="newton-cholesky").fit(margins.T, voice)
    return Calibration(slopes, biases, fitted.coef_[0], float(fitted.intercept_[0]))


def _platt(machine: Machine, margins: Floats, labels: Labels) -> tuple[float, float]:
    if machine.svm is None:
        return SURE_LOGIT / LARGEST_DECISION, 0
    if not _has_both(labels):
        return USUAL_SLOPE, 0
    regression = LogisticRegression(solver="newton-cholesky", class_weight={0: 1, 1: SPEECH_WEIGHT})
    regression.fit(margins[:, None], labels)
    return regression.coef_[0, 0], regression.intercept_[0]


def _has_both(labels: Labels) -> bool:
    return bool(labels.any() and not labels.all())
