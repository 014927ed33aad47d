"""A graph with memory, whose parts also run alone, so that training sees what a stream will."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from numpy.typing import ArrayLike
from onnx import helper

from voxsieve.models.graph import IR_VERSION, OPSETS, Graph, port
from voxsieve.streaming.arrays import Floats

END = 2**62


class Plane(NamedTuple):
    """A `(frames, streams, width)` value that tells of the frame `late` frames ago."""

    name: str
    width: int
    late: int = 0


class Wiring(Graph):
    """Products in it are of whole numbers, so that no batch size can round them differently."""

    def __init__(self) -> None:
        super().__init__()
        self.state_size = 0
        self._next_states: list[str] = []

    def floats(self, value: ArrayLike) -> str:
        return self.constant(np.asarray(value, np.float32))

    def cast(self, values: str) -> str:
        return self.node("Cast", values, to=onnx.TensorProto.FLOAT)

    def slice(self, values: str, start: int, stop: int, axis: int = -1) -> str:
        return self.node("Slice", values, *(self.constant([each]) for each in (start, stop, axis)))

    def pick(self, values: str, columns: ArrayLike, axis: int = -1) -> str:
        return self.node("Gather", values, self.constant(np.asarray(columns, np.int32)), axis=axis)

    def join(self, *values: str) -> str:
        return self.node("Concat", *values, axis=-1)

    def reshape(self, values: str, *shape: int) -> str:
        return self.node("Reshape", values, self.constant(shape))

    def reduce(self, operator: str, values: str) -> str:
        return self.node(operator, values, self.constant([-1]))

    def recall(self, plane: Plane, ages: Sequence[int]) -> list[str]:
        """The plane for the frame each of `ages` frames ago. The past is kept in the state."""
        waits = [age - plane.late for age in ages]
        assert min(waits) >= 0, "that frame has not come yet"
        if not (depth := max(waits)):
            return [plane.name] * len(waits)
        start, self.state_size = self.state_size, self.state_size + depth * plane.width
        past = self.reshape(self.slice("state", start, self.state_size), 0, depth, plane.width)
        line = self.node("Concat", self.node("Transpose", past, perm=[1, 0, 2]), plane.name, axis=0)
        kept = self.node("Transpose", self.slice(line, -depth, END, 0), perm=[1, 0, 2])
        self._next_states.append(self.reshape(kept, 0, -1))
        return [self.slice(line, depth - wait, -wait or END, 0) for wait in waits]

    def close_state(self) -> None:
        self.node("Concat", *self._next_states, axis=-1, output="next_state")

    def probe(self, output: str, *inputs: str) -> Callable[..., Floats]:
        """A function from `inputs` to `output`, for one stream that starts with each call."""
        self.constant(np.zeros((1, self.state_size), np.float32), "state")
        ports = [port(name) for name in inputs]
        body = helper.make_graph(self.nodes, "probe", ports, [port(output)], self.constants)
        opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
        model = helper.make_model(body, opset_imports=opsets, ir_version=IR_VERSION)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return lambda *values: session.run(None, dict(zip(inputs, values, strict=True)))[0]
