"""Writes the network as one int8 ONNX file, and rebuilds it from that file alone.

The graph is built by hand. ONNX Runtime's own quantiser takes its scale from the whole batch, which
would let one stream change another's output. Here every scale is fixed at export.
"""

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from voxsieve.models.graph import RUNTIME, WEIGHT_STEPS, Graph, port
from voxsieve.models.recurrent.network import BANDS, BODY_FEATURES, CHANNELS, SPREAD, Network
from voxsieve.streaming.levels import Levels
from voxsieve.streaming.spec import Spec

CLIPPED_SHARE = 1e-5


def export(network: Network, spec: Spec, features: Tensor) -> bytes:
    """Return the model file. `features` is a typical batch, which sets the fixed scales."""
    graph = _Graph(network, _input_ranges(network, features))
    width, depth = network.embed.out_features, len(network.layers)

    first = graph.node("Slice", "features", *map(graph.constant, ([0], [BODY_FEATURES], [2])))
    flat = graph.node("Reshape", first, graph.constant([0, 0, -1]))
    values = graph.node("Gelu", graph.linear(flat, "embed"), domain=RUNTIME)
    ones = graph.constant(np.ones(width, np.float32))
    normal = graph.node("LayerNormalization", values, ones)
    states = graph.split("state", [width] * depth)
    for index in range(depth):
        names = [f"layers.{index}.{part}" for part in ("keep", "fresh", "gate", "merge")]
        keep, fresh, gate = graph.split(graph.linear(normal, *names[:3]), [width] * 3)
        states[index], memory = graph.blend(states[index], graph.node("Sigmoid", keep), fresh)
        gated = graph.node("Mul", memory, graph.node("QuickGelu", gate, alpha=1.0, domain=RUNTIME))
        values = graph.node("Add", values, graph.linear(gated, names[3]))
        normal = graph.node("LayerNormalization", values, ones)

    head = graph.linear(normal, "unit_bias", "unit_weights", "voice")
    bias, weights, voice = graph.split(head, [CHANNELS, (Levels.count - 1) * BANDS, 1])
    weights = graph.node("Reshape", weights, graph.constant([0, 0, -1, BANDS]))
    weights = graph.node("MatMul", weights, graph.constant(SPREAD.numpy()))
    own = graph.node("Slice", "features", *map(graph.constant, ([1], [Levels.count], [2])))
    votes = graph.node(
        "ReduceSum", graph.node("Mul", weights, own), graph.constant([2]), keepdims=0
    )
    graph.node("Sigmoid", graph.node("Add", bias, votes), output="mask")
    voice = graph.node("Squeeze", voice, graph.constant([2]))
    graph.node("Sigmoid", voice, output="speech_probability")
    graph.node("Concat", *states, axis=-1, output="next_state")
    return graph.model_file(spec, Levels.count, CHANNELS, network.state_size)


def rebuild(model_file: bytes) -> Network:
    """Return the network in a model file, with the rounded weights that the file holds."""
    initializers = onnx.load_model_from_string(model_file).graph.initializer
    arrays = {tensor.name: torch.tensor(numpy_helper.to_array(tensor)) for tensor in initializers}
    depth = sum(name.endswith("merge/weight") for name in arrays)
    network = Network(len(arrays["embed/bias"]), depth)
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


def _input_ranges(network: Network, features: Tensor) -> dict[nn.Module, tuple[float, float]]:
    """The range of what each linear map reads, less the rarest values."""
    ranges = {}

    def record(linear: nn.Module, inputs: tuple[Tensor]) -> None:
        low, high = np.quantile(inputs[0].numpy(), [CLIPPED_SHARE, 1 - CLIPPED_SHARE])
        ranges[linear] = (min(float(low), -1e-3), max(float(high), 1e-3))

    linears = [module for module in network.modules() if isinstance(module, nn.Linear)]
    hooks = [linear.register_forward_pre_hook(record) for linear in linears]
    with torch.no_grad():
        network(features, torch.zeros(features.shape[1], network.state_size))
    for hook in hooks:
        hook.remove()
    return ranges


class _Graph(Graph):
    """Adds the network's own operations."""

    def __init__(self, network: Network, ranges: dict[nn.Module, tuple[float, float]]) -> None:
        super().__init__()
        self._network, self._ranges = network, ranges

    def linear(self, values: str, *names: str) -> str:
        """The named linear maps of one input, side by side in one integer product."""
        linears = [self._network.get_submodule(name) for name in names]
        weight, bias = (
            torch.cat([linear.get_parameter(kind) for linear in linears]).detach().numpy()
            for kind in ("weight", "bias")
        )
        weight_scale = np.maximum(np.abs(weight).max(axis=1), 1e-9) / WEIGHT_STEPS
        low, high = self._ranges[linears[0]]
        scale = self.constant(np.float32((high - low) / 255))
        zero = self.constant(np.uint8(round(-low / (high - low) * 255)))
        name = "+".join(names)
        return self.node(
            "MatMulIntegerToFloat",
            self.node("QuantizeLinear", values, scale, zero),
            self.constant(np.round(weight.T / weight_scale).astype(np.int8), f"{name}/weight"),
            scale,
            self.constant(weight_scale, f"{name}/scale"),
            zero,
            "",
            self.constant(bias, f"{name}/bias"),
            domain=RUNTIME,
        )

    def blend(self, start: str, keep: str, fresh: str) -> list[str]:
        """The recurrence over frames. Returns the last memory and all of them."""
        steps = [
            helper.make_node("Sub", ["before", "fresh"], ["difference"]),
            helper.make_node("Mul", ["difference", "keep"], ["kept"]),
            helper.make_node("Add", ["kept", "fresh"], ["after"]),
            helper.make_node("Identity", ["after"], ["memory"]),
        ]
        inputs = [port(name) for name in ("before", "keep", "fresh")]
        body = helper.make_graph(steps, "frame", inputs, [port("after"), port("memory")])
        outputs = self.names(2)
        self.nodes.append(
            helper.make_node("Scan", [start, keep, fresh], outputs, body=body, num_scan_inputs=2)
        )
        return outputs
