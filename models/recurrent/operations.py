"""The operations of the recurrent networks, as ONNX nodes."""

import numpy as np
import torch
from onnx import helper
from torch import Tensor, nn

from voxsieve.models.graph import RUNTIME, WEIGHT_STEPS, Graph, port
from voxsieve.models.recurrent.network import Network

CLIPPED_SHARE = 1e-5


class NetworkGraph(Graph):
    """`features` is a typical batch, which sets the fixed scales of the integer products."""

    def __init__(self, network: Network, features: Tensor) -> None:
        super().__init__()
        self._network, self._ranges = network, _input_ranges(network, features)

    def reshape(self, values: str, *shape: int) -> str:
        """Give each frame of each stream this shape."""
        return self.node("Reshape", values, self.constant([0, 0, *shape]))

    def slice(self, values: str, start: int, end: int) -> str:
        return self.node("Slice", values, *map(self.constant, ([start], [end], [2])))

    def transpose(self, values: str) -> str:
        return self.node("Transpose", values, perm=[0, 1, 3, 2])

    def normalize(self, values: str, width: int) -> str:
        return self.node("LayerNormalization", values, self.constant(np.ones(width, np.float32)))

    def layer(self, name: str, values: str, state: str, width: int) -> tuple[str, str]:
        """A `Layer`. Returns its values and its next state."""
        names = [f"{name}.{part}" for part in ("keep", "fresh", "gate")]
        keep, fresh, gate = self.split(
            self.linear(self.normalize(values, width), *names), [width] * 3
        )
        state, memory = self._blend(state, self.node("Sigmoid", keep), fresh)
        gated = self.node("Mul", memory, self.node("QuickGelu", gate, alpha=1.0, domain=RUNTIME))
        return self.node("Add", values, self.linear(gated, f"{name}.merge")), state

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

    def _blend(self, start: str, keep: str, fresh: str) -> list[str]:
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
