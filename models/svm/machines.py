"""One tuned SVM for each channel."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from voxsieve.models.svm.budget import LIMIT, BudgetSvm
from voxsieve.models.svm.examples import Table
from voxsieve.models.svm.method import Method
from voxsieve.models.units import Labels
from voxsieve.streaming.arrays import Floats

FOLDS = 5
COSTS = [2, 8]
GAMMAS = [0.5, 1]  # Over the number of features.
EXACT_UNITS = 10_000  # An exact SVM's time grows with the square of this, and its size in step.
KERNEL_VALUES = 70_000_000  # Units times support vectors. Each thread holds two such matrices.
TUNING_UNITS = {"exact": 2_000, "budget": 6_000}
TUNING_BUDGET = 192
MOST_THREADS = 4
LARGEST_DECISION = 2  # Beyond this, a decision is no surer.


class Machine(NamedTuple):
    """A channel's SVM. A channel that held one class has only a constant margin."""

    mean: Floats
    scale: Floats
    svm: Any = None
    constant_margin: float = 0

    def standardise(self, features: np.ndarray) -> Floats:
        return np.asarray(np.clip((features - self.mean) * self.scale, -LIMIT, LIMIT), np.float32)

    def decide(self, features: np.ndarray) -> Floats:
        """The margin of each of `(units, features)`. Above zero is speech."""
        if self.svm is None:
            return np.full(len(features), self.constant_margin, np.float32)
        return np.asarray(self.svm.decision_function(self.standardise(features)), np.float32)


def scaler(features: np.ndarray) -> Machine:
    """A machine that only standardises. A feature that never moves is left out."""
    values = features.astype(np.float32)
    spread = values.std(axis=0)
    scale = (spread > 1e-4) / np.maximum(spread, np.float32(1e-4))
    return Machine(values.mean(axis=0), scale.astype(np.float32))


def thin[Rows: np.ndarray](rows: Rows, most: int) -> Rows:
    """At most `most` rows, evenly spread."""
    return rows[:: -(-len(rows) // most)]  # type: ignore[return-value]


def can_validate(labels: Labels) -> bool:
    return bool(FOLDS <= labels.sum() <= len(labels) - FOLDS)


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """Channels share out better than one channel's matrices do."""
    pool = ThreadPoolExecutor(min(os.process_cpu_count() or 1, MOST_THREADS))
    try:
        with threadpool_limits(1):
            return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)  # Ctrl-C waits only for the channels in hand.


def fit_machines(table: Table, method: Method, advance: Callable[[], None]) -> list[Machine]:
    """`advance` is called twice for each channel: when it is tuned, and when it is fitted."""
    channels, width = len(table.labels), method.channels_per_tuning

    def tune_band(first: int) -> dict[str, float]:
        middle = (first + min(first + width, channels)) // 2
        settings = tune(table.features[middle], table.labels[middle], method.support_vectors)
        for _ in range(channels)[first : first + width]:
            advance()
        return settings

    def fit_channel(channel: int) -> Machine:
        features, labels = table.features[channel], table.labels[channel]
        machine = fit(features, labels, tuned[channel // width], method.support_vectors)
        advance()
        return machine

    tuned = in_parallel(tune_band, range(0, channels, width))
    return in_parallel(fit_channel, range(channels))


def tune(features: np.ndarray, labels: Labels, budget: int | None) -> dict[str, float]:
    """The cost and the kernel's width that five-fold cross-validation finds most accurate."""
    most = TUNING_UNITS["budget" if budget else "exact"]
    features, labels = thin(features, most), thin(labels, most)
    gammas = [gamma / features.shape[1] for gamma in GAMMAS]
    if not can_validate(labels):
        return {"C": COSTS[0], "gamma": gammas[0]}
    svm = BudgetSvm(min(budget, TUNING_BUDGET)) if budget else SVC()
    search = GridSearchCV(svm, {"C": COSTS, "gamma": gammas}, cv=FOLDS, refit=False)
    return dict(search.fit(scaler(features).standardise(features), labels).best_params_)


def fit(
    features: np.ndarray, labels: Labels, settings: dict[str, float], budget: int | None
) -> Machine:
    most = KERNEL_VALUES // budget if budget else EXACT_UNITS
    rows = np.linspace(0, len(labels) - 1, min(most, len(labels))).round().astype(int)
    features, labels = features[rows], labels[rows]
    machine = scaler(features)
    if labels.all() or not labels.any():
        return machine._replace(constant_margin=LARGEST_DECISION * (1 if labels[0] else -1))
    svm = BudgetSvm(budget, **settings) if budget else SVC(**settings)
    return machine._replace(svm=svm.fit(machine.standardise(features), labels))
