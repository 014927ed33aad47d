"""Builds the ONNX file that the engine runs, for any family."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from voxsieve.streaming.classifier import INPUTS, OUTPUTS
from voxsieve.streaming.spec import METADATA_KEY, Spec

RUNTIME = "com.microsoft"  # Its fused operators halve the nodes, and so one stream's cost.
OPSETS = {"": 18, "ai.onnx.ml": 3, RUNTIME: 1}
IR_VERSION = 9
WEIGHT_STEPS = 63  # Seven bits, so that sums of products cannot saturate on x86 without VNNI.


def port(name: str, shape: Sequence[int | str] | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


class Graph:
    """Collects nodes. Each method returns the names of the values that it makes."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, value: ArrayLike, name: str = "") -> str:
        name = name or f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def node(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or self.names(1)[0]
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def split(self, values: str, sizes: list[int], axis: int = -1) -> list[str]:
        parts = self.names(len(sizes))
        inputs = [values, self.constant(sizes)]
        self.nodes.append(helper.make_node("Split", inputs, parts, axis=axis))
        return parts

    def include(self, converted: onnx.ModelProto, *inputs: str) -> list[str]:
        """Add a whole model, such as skl2onnx makes, fed with `inputs`. Returns its outputs."""
        graph = onnx.compose.add_prefix_graph(converted.graph, f"part{len(self.nodes)}.")
        for source, target in zip(inputs, graph.input, strict=True):
            self.node("Identity", source, output=target.name)
        self.nodes += graph.node
        self.constants += graph.initializer
        return [output.name for output in graph.output]

    def names(self, count: int) -> list[str]:
        """Fresh names for the outputs of the next node."""
        return [f"value{len(self.nodes)}.{index}" for index in range(count)]

    def model_file(
        self, spec: Spec, feature_count: int, channels: int, state_size: int, mask_size: int = 0
    ) -> bytes:
        """The finished file. The nodes read the classifier's `INPUTS` and write its `OUTPUTS`."""
        shapes: dict[str, Sequence[int | str]] = {
            "features": ("frames", "streams", feature_count, channels),
            "mask": ("frames", "streams", mask_size or channels),
            "speech_probability": ("frames", "streams"),
            "state": ("streams", state_size),
            "next_state": ("streams", state_size),
        }
        inputs, outputs = ([port(name, shapes[name]) for name in own] for own in (INPUTS, OUTPUTS))
        body = helper.make_graph(self.nodes, spec.family, inputs, outputs, self.constants)
        opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
        model = helper.make_model(
            body, opset_imports=opsets, ir_version=IR_VERSION, producer_name="voxsieve"
        )
        helper.set_model_props(model, {METADATA_KEY: spec.to_json()})
        return bytes(model.SerializeToString())
