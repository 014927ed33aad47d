"""Tiny model files whose output is known without running them."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from voxsieve.streaming.levels import Levels
from voxsieve.streaming.spec import METADATA_KEY, Spec

FORMATS = Path(__file__).with_name("models") / "formats"  # Tiny trained files of each family.


def write_model(path, *, threshold=-100.0, metadata=None, shape=None, **sizes):
    """Write a model that keeps the units whose first feature is above `threshold`: by default, all.

    `metadata` replaces what the file says about itself. `shape` is that of a frame's features.
    """
    sizes = {"sample_rate": 16_000, "hop_samples": 160, "window_samples": 320, **sizes}
    spec = Spec(**{"family": "test", "filterbank": "stft", "features": "levels", **sizes})
    shape = shape or (Levels.count, spec.window_samples // 2 + 1)
    nodes = [
        helper.make_node("Gather", ["features", "first"], ["level"], axis=2),
        helper.make_node("Greater", ["level", "threshold"], ["kept"]),
        helper.make_node("Cast", ["kept"], ["mask"], to=onnx.TensorProto.FLOAT),
        helper.make_node("ReduceMax", ["mask"], ["speech_probability"], axes=[2], keepdims=0),
        helper.make_node("Identity", ["state"], ["next_state"]),
    ]
    constants = [
        numpy_helper.from_array(np.array(0, np.int64), "first"),
        numpy_helper.from_array(np.array(threshold, np.float32), "threshold"),
    ]

    def port(name, *shape):
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape or None)

    inputs = [
        port("features", "frames", "streams", *shape),
        port("state", "streams", 0),
    ]
    outputs = [port("mask"), port("speech_probability"), port("next_state")]
    graph = helper.make_graph(nodes, "test", inputs, outputs, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {METADATA_KEY: spec.to_json()} if metadata is None else metadata)
    onnx.save(model, path)
    return path


def write_model_in_two_files(path):
    """Write a model whose weights are in `weights.bin`, beside it."""
    model = onnx.load(write_model(path))
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    return path


def write_endless_model(path):
    """Write a model whose next state comes out of a loop with no end."""
    model = onnx.load(write_model(path))
    body = onnx.parser.parse_graph(
        "body (int64 turn, bool on, float[N, 0] old) => (bool still_on, float[N, 0] new)"
        "{ still_on = Identity(on) new = Identity(old) }"
    )
    loop = helper.make_node("Loop", ["", "always", "state"], ["next_state"], body=body)
    model.graph.node[-1].CopyFrom(loop)
    model.graph.initializer.append(numpy_helper.from_array(np.array(True), "always"))
    onnx.save(model, path)
    return path
