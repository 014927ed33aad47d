"""Steps on arrays with a column for each lane, which round alike for every frame."""

import numpy as np

from voxsieve.streaming.arrays import Floats, compiled


@compiled
def product(matrix: Floats, values: Floats) -> Floats:
    """`matrix @ values`. Zeros cost nothing, and unlike BLAS it starts no threads."""
    out = np.zeros((len(matrix), values.shape[1]), np.float32)
    for i in range(len(matrix)):
        for j in range(len(values)):
            weight = matrix[i, j]
            if weight != 0:
                for lane in range(values.shape[1]):
                    out[i, lane] += weight * values[j, lane]
    return out


@compiled
def slide(history: Floats, newest: Floats) -> None:
    """Append rows to a history, dropping its oldest."""
    flat, fresh = history.reshape(-1), newest.reshape(-1)
    kept, moved = flat[: len(flat) - len(fresh)], flat[len(fresh) :]
    for i in range(len(kept)):
        kept[i] = moved[i]
    tail = flat[len(kept) :]
    for i in range(len(fresh)):
        tail[i] = fresh[i]
