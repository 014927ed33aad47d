"""A Gaussian-kernel SVM with a fixed number of support vectors, through a Nyström map."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import Ridge

from voxsieve.models.graph import WEIGHT_STEPS
from voxsieve.models.units import Labels
from voxsieve.streaming.arrays import Floats

LIMIT = 4  # Standardised features are clipped here, which fixes their integer scales.
VECTOR_STEP = LIMIT / (WEIGHT_STEPS + 1)
SMALLEST_EIGENVALUE = 1e-4  # Below this, float32 kernels hold only rounding.
MOST_NEWTON_STEPS = 8
SETTLED_SHARE = 0.02


class BudgetSvm(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Minimises `LinearSVC`'s squared hinge loss over the span of random training units.

    The attributes are `SVC`'s. Its cost grows with the square of the units; this one's in step.
    """

    def __init__(self, budget: int, C: float = 1, gamma: float = 1) -> None:
        self.budget, self.C, self.gamma = budget, C, gamma

    def fit(self, features: Floats, labels: Labels) -> Self:
        self.classes_ = np.array([False, True])
        chosen = np.random.default_rng(0).permutation(len(features))[: self.budget]
        # Rounded before the fit, so that seven bits in the model file lose nothing.
        steps = np.clip(np.round(features[chosen] / VECTOR_STEP), -WEIGHT_STEPS, WEIGHT_STEPS)
        self.support_vectors_ = steps * VECTOR_STEP
        sizes, directions = np.linalg.eigh(self._kernel(self.support_vectors_.astype(float)))
        whitening = (directions / np.sqrt(np.maximum(sizes, SMALLEST_EIGENVALUE))).astype("f")
        mapped, signs = self._kernel(features) @ whitening, np.where(labels, 1, -1).astype("f")
        # Newton's step for this loss is ridge regression on the units inside the margin. It is
        # five times as fast as `LinearSVC` on such dense features.
        inside = np.ones(len(signs), bool)
        for _ in range(MOST_NEWTON_STEPS):
            ridge = Ridge(0.5 / self.C, copy_X=False).fit(mapped[inside], signs[inside])
            before, inside = inside, signs * (mapped @ ridge.coef_ + ridge.intercept_) < 1
            if (before != inside).sum() <= SETTLED_SHARE * inside.sum() or not inside.any():
                break
        self.dual_coef_, self.intercept_ = (whitening @ ridge.coef_)[None], [ridge.intercept_]
        return self

    def decision_function(self, features: Floats) -> Floats:
        return np.asarray(self._kernel(features) @ self.dual_coef_[0] + self.intercept_[0])

    def predict(self, features: Floats) -> Labels:
        return self.decision_function(features) > 0

    def _kernel(self, features: Floats) -> Floats:
        # |x - z|² as one product, since `rbf_kernel` widens float32 and takes thrice the time.
        vectors = self.support_vectors_
        exponents = features @ (2 * self.gamma * vectors.T)
        exponents -= self.gamma * np.square(features).sum(axis=1, keepdims=True)
        exponents -= self.gamma * np.square(vectors).sum(axis=1)
        return np.asarray(np.exp(exponents, out=exponents))
