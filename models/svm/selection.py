"""Chooses feature sets that complement each other, by logistic group Lasso."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from skglm.datafits import LogisticGroup
from skglm.penalties import WeightedGroupL2
from skglm.solvers import GroupProxNewton
from sklearn.model_selection import cross_val_score

from voxsieve.models.svm.budget import BudgetSvm
from voxsieve.models.svm.examples import Table
from voxsieve.models.svm.machines import COSTS, FOLDS, GAMMAS, can_validate, scaler, thin
from voxsieve.models.units import Labels
from voxsieve.streaming.arrays import Floats

PENALTIES = np.linspace(1, 0, 21)  # As shares of the least penalty that leaves no set.
LEAST_PENALTY = 1e-3  # Stands in for none, under which separable units have no solution.
UNITS, BUDGET = 4_000, 128
CLOSE_ENOUGH = 0.003  # Of accuracy. Within this, fewer sets win.
SIGNIFICANT_SHARE = 0.4  # Of the channels that choose the most popular set.


class Sweep(NamedTuple):
    """Means over the channels, with a row for each of `PENALTIES`."""

    magnitudes: NDArray[np.float64]  # Of each feature's coefficient.
    shares: NDArray[np.float64]  # Of the channels that choose each set.
    accuracies: NDArray[np.float64]  # Of SVMs on each channel's sets, cross-validated.

    @property
    def best_row(self) -> int:
        """The strongest penalty that leaves a set and is about as accurate as any."""
        good = (self.accuracies >= self.accuracies.max() - CLOSE_ENOUGH) & self.shares.any(axis=1)
        return int(good.argmax()) if good.any() else len(PENALTIES) - 1

    def chosen(self, row: int) -> Labels:
        """Which sets a significant share of the channels choose."""
        return np.asarray(self.shares[row] >= SIGNIFICANT_SHARE * self.shares[row].max())


def sweep(table: Table, sizes: Sequence[int], advance: Callable[[], None]) -> Sweep:
    """`sizes` are those of the sets, which lie side by side in the table."""
    channels = []
    for features, labels in zip(table.features, table.labels, strict=True):
        features, labels = thin(features, UNITS), thin(labels, UNITS)
        channels.append(_sweep_channel(scaler(features).standardise(features), labels, sizes))
        advance()
    return Sweep(*(np.mean(part, axis=0) for part in zip(*channels, strict=True)))


def lasso_path(features: Floats, labels: Labels, sizes: Sequence[int]) -> NDArray[np.float64]:
    """The coefficients at each of `PENALTIES`, and then the intercept."""
    values, signs = np.asfortranarray(features, float), np.where(labels, 1.0, -1.0)
    ends = np.cumsum([0, *sizes], dtype=np.int32)
    groups = (ends, np.arange(ends[-1], dtype=np.int32))
    gradient = values.T @ (labels - labels.mean()) / len(labels)
    largest = max(np.linalg.norm(gradient[start:end]) for start, end in pairwise(ends))
    path = [np.append(np.zeros(ends[-1]), np.log(labels.mean() / (1 - labels.mean())))]
    for share in np.maximum(PENALTIES[1:], LEAST_PENALTY):
        penalty = WeightedGroupL2(share * largest, np.ones(len(sizes)), *groups)
        start, solver = path[-1].copy(), GroupProxNewton(fit_intercept=True, tol=1e-3)
        logits = values @ start[:-1] + start[-1]
        path.append(solver.solve(values, signs, LogisticGroup(*groups), penalty, start, logits)[0])
    return np.array(path)


def _sweep_channel(features: Floats, labels: Labels, sizes: Sequence[int]) -> Sweep:
    magnitudes = np.zeros((len(PENALTIES), features.shape[1]))
    if can_validate(labels) and features.any():
        magnitudes = abs(lasso_path(features, labels, sizes)[:, :-1])
    used = np.add.reduceat(magnitudes, np.cumsum([0, *sizes[:-1]]), axis=1) > 0
    choices, rows = np.unique(used, axis=0, return_inverse=True)
    accuracies = [_accuracy(features[:, np.repeat(own, sizes)], labels) for own in choices]
    return Sweep(magnitudes, used.astype(float), np.array(accuracies)[rows])


def _accuracy(features: Floats, labels: Labels) -> float:
    if not features.size:
        return float(max(labels.mean(), 1 - labels.mean()))
    svm = BudgetSvm(BUDGET, COSTS[0], GAMMAS[0] / features.shape[1])
    return float(cross_val_score(svm, features, labels, cv=FOLDS).mean())
