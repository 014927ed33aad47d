"""Keeps excerpts of the recordings on which each model does worst."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from voxsieve.models.evaluation import Result, Trial
from voxsieve.models.pairs import Pair
from voxsieve.streaming.arrays import Floats

LOWEST, LEAST_IMPROVED = 3, 2  # For each model.
EXCERPT_SECONDS = 10


class Exhibit(NamedTuple):
    results: list[Result]
    sample_rate: int
    start_seconds: int
    tracks: Floats  # The input, each model's output, and the clean speech if there is any.


class Gallery:
    """Ranks by the first score. Its memory does not grow with the number of recordings."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._exhibits: list[Exhibit] = []

    def offer(self, trial: Trial) -> None:
        self._exhibits.append(_excerpt(trial))
        self._exhibits = [exhibit for exhibit, _ in self.chosen()]

    def chosen(self) -> list[tuple[Exhibit, dict[str, list[str]]]]:
        """Each exhibit, worst first, with the names of the models that have each reason for it."""
        if not self._exhibits:
            return []
        after = np.array([[own.after[0] for own in each.results] for each in self._exhibits])
        before = np.array([each.results[0].before[0] for each in self._exhibits])
        rankings = [
            ("Low score", after, LOWEST),
            ("Little gain", after - before[:, None], LEAST_IMPROVED),
        ]
        reasons: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for reason, values, count in rankings:
            for name, column in zip(self._names, values.T, strict=True):
                for index in np.argsort(column, kind="stable")[:count]:
                    reasons[index][reason].append(name)
        order = sorted(reasons, key=lambda index: after[index].min())
        return [(self._exhibits[index], reasons[index]) for index in order]


def _excerpt(trial: Trial) -> Exhibit:
    """The seconds in which the outputs are furthest from the clean speech, or else the input."""
    recording, rate = trial.recording, trial.recording.sample_rate
    clean = [recording.clean] if isinstance(recording, Pair) else []
    [reference] = clean or [recording.noisy]
    start = 0
    if len(reference) > EXCERPT_SECONDS * rate:
        error = np.sum([(output - reference) ** 2 for output in trial.outputs], axis=0)
        each_second = np.add.reduceat(error, np.arange(0, len(error), rate))
        start = int(np.convolve(each_second, np.ones(EXCERPT_SECONDS), "valid").argmax())
    span = slice(start * rate, (start + EXCERPT_SECONDS) * rate)
    tracks = np.stack([track[span] for track in (recording.noisy, *trial.outputs, *clean)])
    return Exhibit(trial.results, rate, start, tracks)
