"""Writes a network as one int8 ONNX file, and rebuilds it from that file alone.

The graph is built by hand. ONNX Runtime's own quantiser takes its scale from the whole batch, which
would let one stream change another's output. Here every scale is fixed at export.
"""

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor

from voxsieve.models.graph import RUNTIME
from voxsieve.models.recurrent import bands as layout
from voxsieve.models.recurrent.bands import BandNetwork
from voxsieve.models.recurrent.network import BANDS, BODY_FEATURES, CHANNELS, SPREAD, Network
from voxsieve.models.recurrent.operations import NetworkGraph
from voxsieve.streaming.levels import Levels
from voxsieve.streaming.refining import ROWS
from voxsieve.streaming.spec import Spec

type AnyNetwork = Network | BandNetwork


def build(*sizes: int) -> AnyNetwork:
    """A new network of the kind that has these `sizes`."""
    return Network(*sizes) if len(sizes) == 2 else BandNetwork(*sizes)


def export(network: AnyNetwork, spec: Spec, features: Tensor) -> bytes:
    """Return the model file. `features` is a typical batch, which sets the fixed scales."""
    graph = NetworkGraph(network, features, network.state_size)
    if isinstance(network, Network):
        voice, states = _write_network(graph, *network.sizes)
    else:
        voice, states = _write_band_network(graph, network)
    voice = graph.node("Squeeze", voice, graph.constant([2]))
    graph.node("Sigmoid", voice, output="speech_probability")
    graph.node("Concat", *states, axis=-1, output="next_state")
    return graph.model_file(spec, features.shape[2], features.shape[3], network.state_size)


def rebuild(model_file: bytes) -> AnyNetwork:
    """Return the network in a model file, with the rounded weights that the file holds."""
    initializers = onnx.load_model_from_string(model_file).graph.initializer
    arrays = {tensor.name: torch.tensor(numpy_helper.to_array(tensor)) for tensor in initializers}
    width, layers = len(arrays["embed/bias"]), sum(name.endswith("merge/weight") for name in arrays)
    network: AnyNetwork
    if "places" in arrays:
        network = BandNetwork(width, layers // 2, arrays["places"].shape[1])
        network.places.data = arrays["places"].flatten()
    else:
        network = Network(width, layers)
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


def _write_network(graph: NetworkGraph, width: int, depth: int) -> tuple[str, list[str]]:
    """Write the mask. Returns the logit of speech and the parts of the next state."""
    flat = graph.reshape(graph.slice("features", 0, BODY_FEATURES), -1)
    values = graph.node("Gelu", graph.linear(flat, "embed"), domain=RUNTIME)
    states = graph.split("state", [width] * depth)
    for index in range(depth):
        values, states[index] = graph.layer(f"layers.{index}", values, states[index], width)

    head = graph.linear(graph.normalize(values, width), "unit_bias", "unit_weights", "voice")
    bias, weights, voice = graph.split(head, [CHANNELS, (Levels.count - 1) * BANDS, 1])
    weights = graph.node(
        "MatMul", graph.reshape(weights, -1, BANDS), graph.constant(SPREAD.numpy())
    )
    votes = graph.node("Mul", weights, graph.slice("features", 1, Levels.count))
    votes = graph.node("ReduceSum", votes, graph.constant([2]), keepdims=0)
    graph.node("Sigmoid", graph.node("Add", bias, votes), output="mask")
    return voice, states


def _write_band_network(graph: NetworkGraph, network: BandNetwork) -> tuple[str, list[str]]:
    width, depth, band_width = network.sizes
    first = graph.slice(graph.reshape("features", -1), 0, BODY_FEATURES * CHANNELS)
    values = graph.node("Gelu", graph.linear(first, "embed"), domain=RUNTIME)
    bins = graph.reshape(graph.transpose(graph.reshape("features", -1, CHANNELS)), -1)
    edge = layout.LOW_BANDS * layout.LOW_BINS
    low, high = graph.split(bins, [edge * layout.FEATURES, (CHANNELS - edge) * layout.FEATURES])
    low = graph.linear(graph.reshape(low, layout.LOW_BANDS, -1), "read_low")
    high = graph.linear(graph.reshape(high, layout.HIGH_BANDS, -1), "read_high")
    places = graph.constant(network.places.detach().view(layout.BANDS, -1).numpy(), "places")
    bands = graph.node("Add", graph.node("Concat", low, high, axis=2), places)

    states = graph.split("state", network.state_sizes)
    for index in range(depth):
        block, body, band = f"blocks.{index}", 2 * index, 2 * index + 1
        notes = graph.reshape(graph.linear(bands, f"{block}.note"), -1)
        values = graph.node("Add", values, graph.linear(notes, f"{block}.collect"))
        values, states[body] = graph.layer(f"{block}.body", values, states[body], width)
        normal = graph.normalize(values, width)
        advice = graph.linear(normal, f"{block}.advise")
        said = graph.reshape(graph.node("Concat", notes, advice, axis=2), -1, layout.NOTE)
        heard = graph.node("Gather", said, graph.constant(np.ravel(layout.HEARD)), axis=2)
        heard = graph.linear(graph.reshape(heard, layout.BANDS, -1), f"{block}.hear")
        state = graph.node("Reshape", states[band], graph.constant([0, layout.BANDS, -1]))
        bands = graph.node("Add", bands, heard)
        bands, state = graph.layer(f"{block}.band", bands, state, band_width)
        states[band] = graph.node("Flatten", state)

    bands = graph.normalize(bands, band_width)
    low = graph.linear(graph.slice(bands, 0, layout.LOW_BANDS), "write_low")
    high = graph.linear(graph.slice(bands, layout.LOW_BANDS, layout.BANDS), "write_high")
    logits = graph.node(
        "Concat", graph.reshape(low, -1, ROWS), graph.reshape(high, -1, ROWS), axis=2
    )
    graph.node("Sigmoid", graph.reshape(graph.transpose(logits), -1), output="mask")
    return graph.linear(normal, "voice"), states
