"""Matrix products in whole numbers, which no batch size can round differently."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxsieve.models.forest.wiring import Wiring
from voxsieve.models.graph import WEIGHT_STEPS
from voxsieve.streaming.arrays import Floats

BYTE_ZERO = 128


class Quantized(NamedTuple):
    """A matrix as 7-bit steps, and the size of a step in each column."""

    steps: NDArray[np.int8]
    scales: Floats

    @classmethod
    def of(cls, matrix: Floats) -> Quantized:
        scales = np.abs(matrix).max(axis=0) / WEIGHT_STEPS + np.float32(1e-20)
        return cls(np.round(matrix / scales).astype(np.int8), scales)

    def times(self, graph: Wiring, values: str, zero: int) -> str:
        """Multiply whole numbers from `-zero` to `255 - zero` by the matrix."""
        offset = graph.constant(np.uint8(zero))
        packed = graph.node("QuantizeLinear", values, graph.floats(1), offset)
        product = graph.node("MatMulInteger", packed, graph.constant(self.steps), offset)
        return graph.node("Mul", graph.cast(product), graph.floats(self.scales))
