"""The default guide: a small causal network over the last few frames, as it runs in the file.

Each layer of forests reads it one block deeper, and as much later as that layer waits.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import onnx
import scipy.special

from voxsieve.models.forest.layout import Indices
from voxsieve.models.forest.quantized import BYTE_ZERO, Quantized
from voxsieve.models.forest.settings import BINS
from voxsieve.models.forest.views import ENVELOPE_BINS, MASK_STEPS, Advice, Views
from voxsieve.models.forest.wiring import Plane, Wiring
from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.spectra import MEAN_LEVEL, MEAN_SHAPE

WIDTH = 256
FIRST_LAGS, LATER_LAGS = (1, 2, 4), (1,)  # A block sees its input now, and this many frames ago.
MOST_FUTURE_FRAMES = 3  # Any more would push the frame's own past out of sight.
CUE_BINS = 192  # Up to 3 kHz. The envelope covers the rest.
LOUD_BINS = (4, 64)  # Where a voice has its power.
CUE_SIZE = CUE_BINS + len(ENVELOPE_BINS) + 1
CUE_ZERO, CUE_STEPS = 96, 24  # A cue is a byte, in which this many steps are a typical spread.
HIDDEN_STEPS, LOGIT_STEPS = 40, 16  # In a byte, for each 1.


def wire_cue(graph: Wiring, views: Views) -> str:
    """What the network hears of a frame: its shape, its envelope and how loud it is."""
    shape = graph.node("Sub", graph.slice(views.shape.name, 0, CUE_BINS), graph.floats(MEAN_SHAPE))
    total = graph.reduce("ReduceSum", graph.slice(views.level.name, *LOUD_BINS))
    mean = graph.node("Round", graph.node("Div", total, graph.floats(np.ptp(LOUD_BINS))))
    cue = graph.join(shape, views.envelope.name, graph.node("Sub", mean, graph.floats(MEAN_LEVEL)))
    return graph.node("Clip", cue, graph.floats(-CUE_ZERO), graph.floats(255 - CUE_ZERO))


class Dense(NamedTuple):
    weights: Quantized
    bias: Floats

    def wire(self, graph: Wiring, values: str, zero: int = 0) -> str:
        return graph.node("Add", self.weights.times(graph, values, zero), graph.floats(self.bias))


@dataclass(frozen=True)
class NetworkGuide:
    """Its guess is the first source's share in `MASK_STEPS`, which the forests then correct."""

    entry: Dense
    blocks: list[tuple[int, Dense]]  # Each with its lag.
    head: Dense
    voters: Indices  # The head's output for each bin.

    def wire(self, graph: Wiring, views: Views, late: int) -> Advice:
        def activate(values: str) -> str:
            gains = graph.floats(np.full(WIDTH, HIDDEN_STEPS))
            return graph.node("Relu", graph.node("LayerNormalization", values, gains))

        hidden = self.entry.wire(graph, wire_cue(graph, views), CUE_ZERO)
        for lag, block in self.blocks:
            now_and_then = graph.join(*graph.recall(Plane(activate(hidden), WIDTH), [0, lag]))
            hidden = graph.node("Add", hidden, block.wire(graph, now_and_then))
        shares = graph.pick(_sigmoid(graph, self.head.wire(graph, activate(hidden))), self.voters)
        (mask,) = graph.recall(Plane(shares, BINS, min(late, MOST_FUTURE_FRAMES)), [late])
        guess = graph.node("Mul", mask, graph.floats(MASK_STEPS))
        return Advice(views.wire_verdict(graph, mask, late), guess)


def _sigmoid(graph: Wiring, logits: str) -> str:
    """From a table: the operator may round the last few values of a batch differently."""
    zero = graph.constant(np.uint8(BYTE_ZERO))
    steps = graph.node("QuantizeLinear", logits, graph.floats(1 / LOGIT_STEPS), zero)
    table = graph.floats(scipy.special.expit((np.arange(256) - BYTE_ZERO) / LOGIT_STEPS))
    return graph.node("Gather", table, graph.node("Cast", steps, to=onnx.TensorProto.INT32))
