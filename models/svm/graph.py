"""Writes the 64 SVMs and their calibration as one ONNX file."""

import numpy as np
from numpy.typing import ArrayLike
from onnx import TensorProto

from voxsieve.models.conversion import convert
from voxsieve.models.graph import RUNTIME, Graph
from voxsieve.models.svm.budget import LIMIT, VECTOR_STEP
from voxsieve.models.svm.calibration import Calibration
from voxsieve.models.svm.machines import LARGEST_DECISION, Machine
from voxsieve.models.svm.method import Method
from voxsieve.streaming.spec import Spec

FEATURE_STEP = LIMIT / 128
# A sum's rounding depends on where its row starts, unless all rows start on whole vectors.
ROW_MULTIPLE = 16


def export(machines: list[Machine], calibration: Calibration, method: Method, spec: Spec) -> bytes:
    graph = _Graph()
    channels, count = len(machines), len(machines[0].mean)
    rows = graph.node("Reshape", "features", graph.constant([-1, count, channels]))
    rows = graph.node("Transpose", rows, perm=[2, 0, 1])  # (channels, frames and streams, count)
    centred = graph.apply("Sub", rows, [[machine.mean] for machine in machines])
    standard = graph.apply("Mul", centred, [[machine.scale] for machine in machines])
    margins = (_budget_margins if method.support_vectors else _exact_margins)(
        graph, standard, machines
    )
    shape = graph.node("Shape", "features", end=2)
    shape = graph.node("Concat", shape, graph.constant([channels]), axis=0)
    margins = graph.node("Reshape", graph.node("Transpose", margins), shape)
    # A muted frame has no features, and no speech.
    heard = graph.node("ReduceL1", "features", graph.constant([2]), keepdims=0)
    margins = graph.apply("Where", graph.apply("Greater", heard, 0), margins, -LARGEST_DECISION)
    margins = graph.apply("Clip", margins, -LARGEST_DECISION, LARGEST_DECISION)

    if method.mask == "binary":
        graph.node("Cast", graph.apply("Greater", margins, 0), to=TensorProto.FLOAT, output="mask")
    else:
        scaled = graph.apply("Mul", margins, calibration.slopes)
        graph.node("Sigmoid", graph.apply("Add", scaled, calibration.biases), output="mask")
    voice = graph.total(graph.apply("Mul", margins, calibration.voice_slopes))
    voice = graph.apply("Add", voice, calibration.voice_bias)
    graph.node("Sigmoid", voice, output="speech_probability")
    graph.node("Identity", "state", output="next_state")
    return graph.model_file(spec, count, channels, 0)


class _Graph(Graph):
    def apply(self, operator: str, *inputs: str | ArrayLike) -> str:
        """A node whose inputs are named values, or numbers to store as float32."""
        names = [
            value if isinstance(value, str) else self.constant(np.asarray(value, np.float32))
            for value in inputs
        ]
        return self.node(operator, *names)

    def total(self, values: str) -> str:
        return self.node("ReduceSum", values, self.constant([-1]), keepdims=0)


def _budget_margins(graph: _Graph, standard: str, machines: list[Machine]) -> str:
    """Kernels from integer products over all frames and streams, which no batch size changes."""
    fitted = {channel: own.svm for channel, own in enumerate(machines) if own.svm is not None}
    width = max((len(svm.support_vectors_) for svm in fitted.values()), default=1)
    width += -width % ROW_MULTIPLE
    vectors = np.zeros((len(machines), len(machines[0].mean), width))
    weights, gammas = np.zeros((len(machines), 1, width)), np.zeros((len(machines), 1, 1))
    biases = [[own.svm.intercept_[0] if own.svm else own.constant_margin] for own in machines]
    for channel, svm in fitted.items():
        used = slice(len(svm.support_vectors_))
        vectors[channel, :, used] = svm.support_vectors_.T
        weights[channel, 0, used], gammas[channel] = svm.dual_coef_[0], svm.gamma

    step, zero = graph.constant(np.float32(FEATURE_STEP)), graph.constant(np.uint8(128))
    integers = graph.node("QuantizeLinear", standard, step, zero)
    # -gamma |x - z|² is 2 gamma x.z - gamma |z|² - gamma |x|². One product for each channel is
    # twice as fast as one for all, since ONNX Runtime lays out only plain matrices ahead of time.
    parts = [
        graph.node(
            "MatMulIntegerToFloat",
            part,
            graph.constant(np.round(own / VECTOR_STEP).astype(np.int8)),
            step,
            graph.constant(np.float32(2 * gamma * VECTOR_STEP)),
            zero,
            "",
            graph.constant((-gamma * np.square(own).sum(axis=0)).astype(np.float32)),
            domain=RUNTIME,
        )
        for part, own, gamma in zip(
            graph.split(integers, [1] * len(machines), axis=0), vectors, gammas.flat, strict=True
        )
    ]
    rounded = graph.node("DequantizeLinear", integers, step, zero)
    sizes = graph.node("ReduceSumSquare", rounded, graph.constant([2]))
    exponents = graph.node("Concat", *parts, axis=0)
    exponents = graph.apply("Sub", exponents, graph.apply("Mul", sizes, gammas))
    votes = graph.apply("Mul", graph.node("Exp", exponents), weights)
    return graph.apply("Add", graph.total(votes), biases)


def _exact_margins(graph: _Graph, standard: str, machines: list[Machine]) -> str:
    """scikit-learn's SVMs as they are, one after another."""
    clipped, margins = graph.apply("Clip", standard, -LIMIT, LIMIT), []
    for channel, machine in enumerate(machines):
        own = graph.node("Gather", clipped, graph.constant(channel))
        if machine.svm is None:
            zeros = graph.apply("Mul", graph.total(own), 0)
            margin = graph.apply("Add", zeros, machine.constant_margin)
        else:
            converted = convert(machine.svm, machine.mean[None], zipmap=False, raw_scores=True)
            _, scores = graph.include(converted, own)
            margin = graph.node("Gather", scores, graph.constant(1), axis=1)
        margins.append(graph.node("Unsqueeze", margin, graph.constant([0])))
    return graph.node("Concat", *margins, axis=0)
