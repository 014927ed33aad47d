"""The network, as a torch module for training. `graph.py` writes the same thing as ONNX."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from voxsieve.models.recurrent.recurrence import blend_over_time
from voxsieve.streaming.engine import Features
from voxsieve.streaming.levels import Levels
from voxsieve.streaming.spec import Spec

SPEC = Spec(
    family="recurrent",
    filterbank="stft",
    features="levels",
    sample_rate=16_000,
    hop_samples=160,
    window_samples=320,
    max_reduction_db=30,
)
CHANNELS = SPEC.window_samples // 2 + 1
WIDTH, DEPTH = 256, 2
BODY_FEATURES = 2  # The body reads the first features of all units; the head reads all of one.
BANDS = 20  # Neighbours share their feature weights, which then learn faster and cost less.

# Spreads band values over the channels by linear interpolation. Bands widen with frequency.
_places = torch.asinh(torch.arange(CHANNELS) / 20)
SPREAD = (1 - (_places / _places[-1] * (BANDS - 1) - torch.arange(BANDS)[:, None]).abs()).relu()


def normalize(values: Tensor) -> Tensor:
    return functional.layer_norm(values, values.shape[-1:])


class Layer(nn.Module):
    """A gated recurrence whose gates read only its input.

    With no matrix inside the loop over time, a file's frames are batched as a server's streams are.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.keep = nn.Linear(width, width)
        self.fresh = nn.Linear(width, width)
        self.gate = nn.Linear(width, width)
        self.merge = nn.Linear(width, width)
        self.keep.bias.data = torch.linspace(-1.5, 3.5, width)  # Memories of 10 to 350 ms.

    def forward(self, values: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        normal = normalize(values)
        memory = blend_over_time(
            self.keep(normal).float().sigmoid(), self.fresh(normal).float(), state
        )
        gated = memory.to(values.dtype) * functional.silu(self.gate(normal))
        return values + self.merge(gated), memory[-1]


class Network(nn.Module):
    """A recurrent body reads the whole frame and gives each unit weights for its own features.

    That lets the mask follow single harmonics, which the body is too narrow to carry.
    """

    spec = SPEC
    features: Features = Levels(CHANNELS)

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.sizes: tuple[int, ...] = (width, depth)
        self.state_sizes = [width] * depth
        self.embed = nn.Linear(BODY_FEATURES * CHANNELS, width)
        self.layers = nn.ModuleList(Layer(width) for _ in range(depth))
        self.unit_weights = nn.Linear(width, (Levels.count - 1) * BANDS)
        self.unit_bias = nn.Linear(width, CHANNELS)
        self.voice = nn.Linear(width, 1)
        self.unit_weights.weight.data *= 0.3
        self.unit_bias.weight.data *= 0.3

    @property
    def state_size(self) -> int:
        return sum(self.state_sizes)

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the mask, the logit of speech and the next state, shaped as the engine's."""
        values, states = self.read(features), list(torch.split(state, self.state_sizes, -1))
        for index, layer in enumerate(self.layers):
            values, states[index] = layer(values, states[index])
        gains, voice = self.decide(values, features)
        return gains.sigmoid(), voice, torch.cat(states, -1)

    def read(self, features: Tensor) -> Tensor:
        return functional.gelu(self.embed(features[:, :, :BODY_FEATURES].flatten(2)))

    def decide(self, values: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits of the gains and of speech."""
        normal = normalize(values)
        weights = self.unit_weights(normal).unflatten(-1, (-1, BANDS)) @ SPREAD
        gains = self.unit_bias(normal) + (weights * features[:, :, 1 : Levels.count]).sum(2)
        return gains.float(), self.voice(normal).float()[..., 0]
