"""Writes a network as one int8 ONNX file, and rebuilds it from that file alone.

The graph is built by hand. ONNX Runtime's own quantiser takes its scale from the whole batch, which
would let one stream change another's output. Here every scale is fixed at export.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor

from voxsieve.models.graph import RUNTIME
from voxsieve.models.recurrent import bands as layout
from voxsieve.models.recurrent.bands import BandNetwork, build
from voxsieve.models.recurrent.network import BANDS, BODY_FEATURES, CHANNELS, SPREAD, Network
from voxsieve.models.recurrent.operations import NetworkGraph
from voxsieve.streaming.levels import Levels
from voxsieve.streaming.refining import ROWS

# Where each band finds what it hears, among the bands' notes followed by the body's advice.
_HEARD = [
    place
    for band in range(layout.BANDS)
    for place in (max(band - 1, 0), min(band + 1, layout.BANDS - 1), layout.BANDS + band)
]


def export(network: Network, features: Tensor, training: dict[str, Any]) -> bytes:
    """Return the model file. `features` is a typical batch, which sets the fixed scales."""
    graph = NetworkGraph(network, features)
    states = graph.split("state", network.state_sizes)
    flat = graph.reshape(graph.slice("features", 0, BODY_FEATURES), -1)
    values = graph.node("Gelu", graph.linear(flat, "embed"), domain=RUNTIME)
    if isinstance(network, BandNetwork):
        logits, mask_size = _write_bands(graph, network, values, states), ROWS * CHANNELS
    else:
        for index, width in enumerate(network.state_sizes):
            values, states[index] = graph.layer(f"layers.{index}", values, states[index], width)
        logits, mask_size = _write_head(graph, graph.normalize(values, network.sizes[0])), CHANNELS
    graph.node("Sigmoid", logits, output="mask")
    graph.node("Concat", *states, axis=-1, output="next_state")
    spec = replace(network.spec, training=training)
    return graph.model_file(spec, network.features.count, CHANNELS, network.state_size, mask_size)


def rebuild(model_file: bytes) -> Network:
    """Return the network in a model file, with the rounded weights that the file holds."""
    initializers = onnx.load_model_from_string(model_file).graph.initializer
    arrays = {tensor.name: torch.tensor(numpy_helper.to_array(tensor)) for tensor in initializers}
    depth = sum(name.startswith("layers") and name.endswith("merge/weight") for name in arrays)
    network = build(len(arrays["embed/bias"]), depth, len(arrays.get("read_low/bias", [])))
    if isinstance(network, BandNetwork):
        network.places.data = arrays["places"].flatten()
    for joined in [name.removesuffix("/weight") for name in arrays if name.endswith("/weight")]:
        weight = (arrays[f"{joined}/weight"] * arrays[f"{joined}/scale"]).T
        linears = [network.get_submodule(name) for name in joined.split("+")]
        sizes = [linear.get_parameter("bias").numel() for linear in linears]
        parts = zip(
            linears,
            torch.split(weight, sizes),
            torch.split(arrays[f"{joined}/bias"], sizes),
            strict=True,
        )
        for linear, own_weight, own_bias in parts:
            linear.load_state_dict({"weight": own_weight, "bias": own_bias})
    return network


def _write_head(graph: NetworkGraph, normal: str) -> str:
    """Write the speech probability, and return the logits of the body's gains."""
    head = graph.linear(normal, "unit_bias", "unit_weights", "voice")
    bias, weights, voice = graph.split(head, [CHANNELS, (Levels.count - 1) * BANDS, 1])
    voice = graph.node("Squeeze", voice, graph.constant([2]))
    graph.node("Sigmoid", voice, output="speech_probability")
    weights = graph.reshape(weights, -1, BANDS)
    weights = graph.node("MatMul", weights, graph.constant(SPREAD.numpy()))
    votes = graph.node("Mul", weights, graph.slice("features", 1, Levels.count))
    return graph.node("Add", bias, graph.node("ReduceSum", votes, graph.constant([2]), keepdims=0))


def _write_bands(graph: NetworkGraph, network: BandNetwork, values: str, states: list[str]) -> str:
    """Return the logits of the mask, and replace `states` with the next ones."""
    width, depth, band_width = network.sizes
    sizes = [layout.LOW_VALUES, CHANNELS * network.features.count - layout.LOW_VALUES]
    low, high = graph.split(graph.reshape(graph.transpose("features"), -1), sizes)
    low = graph.linear(graph.reshape(low, layout.LOW_BANDS, -1), "read_low")
    high = graph.linear(graph.reshape(high, layout.HIGH_BANDS, -1), "read_high")
    places = graph.constant(network.places.detach().view(layout.BANDS, -1).numpy(), "places")
    bands = graph.node("Add", graph.node("Concat", low, high, axis=2), places)

    normal = ""
    for body in range(depth):
        block, band = f"blocks.{body}", depth + body
        notes = graph.reshape(graph.linear(bands, f"{block}.note"), -1)
        values = graph.node("Add", values, graph.linear(notes, f"{block}.collect"))
        values, states[body] = graph.layer(f"layers.{body}", values, states[body], width)
        normal = graph.normalize(values, width)
        said = graph.node("Concat", notes, graph.linear(normal, f"{block}.advise"), axis=2)
        said = graph.reshape(said, -1, layout.NOTE)
        heard = graph.node("Gather", said, graph.constant(np.array(_HEARD)), axis=2)
        heard = graph.linear(graph.reshape(heard, layout.BANDS, -1), f"{block}.hear")
        state = graph.node("Reshape", states[band], graph.constant([0, layout.BANDS, -1]))
        bands = graph.node("Add", bands, heard)
        bands, state = graph.layer(f"{block}.band", bands, state, band_width)
        states[band] = graph.node("Flatten", state)

    low, high = graph.split(
        graph.normalize(bands, band_width), [layout.LOW_BANDS, layout.HIGH_BANDS], axis=2
    )
    low = graph.reshape(graph.linear(low, "write_low"), -1, ROWS)
    high = graph.reshape(graph.linear(high, "write_high"), -1, ROWS)
    rows = graph.reshape(graph.transpose(graph.node("Concat", low, high, axis=2)), -1)
    gains, others = graph.split(rows, [CHANNELS, (ROWS - 1) * CHANNELS])
    gains = graph.node("Add", gains, _write_head(graph, normal))
    return graph.node("Concat", gains, others, axis=2)
