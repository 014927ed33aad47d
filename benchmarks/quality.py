"""Scores a system on a public set of recorded pairs."""

from systems import remembered

from voxsieve.models.evaluation import recorded_cases
from voxsieve.models.scoring import Scores, score


def read_set(folder):
    return [pair for case in recorded_cases(folder / "clean", folder / "noisy") for pair in case()]


def measure(system, pairs, cache):
    def mean(outputs):
        return Scores.mean(map(score, pairs, outputs, strict=True))

    return Scores(*remembered(cache / "quality", system, pairs, mean))
