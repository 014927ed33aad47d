"""Symmetric covariance ratio projection (SCRP) of neighbourhoods: section 2.5 of the paper."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from voxsieve.models.forest.layout import Layout
from voxsieve.models.forest.wiring import Wiring
from voxsieve.streaming.arrays import Floats

Doubles = NDArray[np.float64]

COMPONENTS = 1  # For each label.
STEPS = 511  # Times 63 values of up to 255, a sum stays below 2**24 and so is exact in float32.
SHRINKAGE = 1e-3  # A z-scored window's covariance is singular without it.
FITTED_ROWS = 10_000


def scrp(both: Doubles, one: Doubles, count: int) -> Doubles:
    """Orthogonal directions in which all units vary most, against the units of one label.

    `both` and `one` are covariances. The directions are the columns, the strongest first.
    """
    ratio = np.linalg.solve(one, both)
    return np.asarray(scipy.linalg.eigh(ratio.T @ ratio)[1][:, : -count - 1 : -1])


def _directions(values: Doubles, labels: NDArray[np.bool_], guided: bool) -> Doubles:
    """SCRP for each label and, beyond the paper, the direction that parts the labels' means."""
    sides = [side if len(side) else values for side in (values[labels], values[~labels])]
    gap = sides[0].mean(axis=0) - sides[1].mean(axis=0)
    own = [np.cov(side.T, bias=True) for side in sides]
    both = (own[0] + own[1]) / 2 + np.outer(gap, gap) / 4  # Of equal numbers of each label.
    floor = np.eye(len(gap)) * (SHRINKAGE * both.diagonal().mean() + 1e-9)
    directions = [scrp(both, one + floor, COMPONENTS) for one in own]
    if guided:
        directions.append(np.linalg.solve(both + floor, gap)[:, None])
    return np.hstack(directions)


@dataclass(frozen=True)
class Projections:
    """One band's directions, as a `(cells, directions)` matrix for each window."""

    layout: Layout
    matrices: list[Floats]

    @classmethod
    def fit(cls, layout: Layout, rows: Floats, labels: NDArray[np.bool_]) -> Projections:
        some = slice(None, None, -(-len(rows) // FITTED_ROWS))
        matrices = []
        for columns, z_scored in layout.windows:
            values = rows[some, columns].astype(np.float64)
            if z_scored:
                values -= values.mean(axis=1, keepdims=True)
                values /= np.sqrt(values.var(axis=1, keepdims=True) + 1 / len(columns))
            directions = _directions(values, labels[some], layout.guided)
            matrix = np.zeros((rows.shape[1], directions.shape[1]), np.float32)
            matrix[columns] = np.round(STEPS * directions / (abs(directions).max(axis=0) + 1e-30))
            matrices.append(matrix)
        return cls(layout, matrices)

    def wire(self, graph: Wiring, rows: str) -> str:
        """Turn `(units, cells)` rows into what the trees see."""
        windows = list(zip(self.layout.windows, self.matrices, strict=True))
        plain = [matrix for window, matrix in windows if not window.z_scored]
        scored = [matrix for window, matrix in windows if window.z_scored]
        cells = range(len(self.layout.cells))
        members = [np.isin(cells, window.columns) for window, _ in windows if window.z_scored]

        def times(values: str, matrix: Floats) -> str:
            return graph.node("MatMul", values, graph.floats(matrix))

        # A z-scored window is never formed: its mean and spread are applied to its projections.
        # The levels are the only z-scored cells, so only they are squared.
        membership = np.stack(members, axis=1).astype(np.float32)
        used = np.flatnonzero(membership.any(axis=1))[-1] + 1
        levels = graph.slice(rows, 0, used)
        membership = np.repeat(membership[:used], scored[0].shape[1], axis=1)
        directions = np.hstack(scored)[:used]
        sums = times(levels, membership)
        means = graph.node("Div", sums, graph.floats(membership.sum(axis=0)))
        squares = times(graph.node("Mul", levels, levels), membership)
        spreads = graph.node("Sub", squares, graph.node("Mul", sums, means))
        spreads = graph.node("Sqrt", graph.node("Add", spreads, graph.floats(1)))
        offsets = graph.node("Mul", means, graph.floats(directions.sum(axis=0)))
        z_scores = graph.node("Div", graph.node("Sub", times(levels, directions), offsets), spreads)
        as_they_are = graph.slice(rows, 0, self.layout.plain_count)
        return graph.join(as_they_are, times(rows, np.hstack(plain)), z_scores)
