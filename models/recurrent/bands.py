"""The larger network. Beside the body, which reads whole frames, it follows each band by itself.

All bands share one set of weights, so what is learnt of a noise at one pitch holds at the others.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from voxsieve.models.recurrent.network import (
    CHANNELS,
    DEPTH,
    SPEC,
    WIDTH,
    Layer,
    Network,
    normalize,
)
from voxsieve.streaming.refining import ROWS, Phases

LARGE = (WIDTH, DEPTH, 48)  # The width, the depth, and the width of a band.
# Bands are 200 Hz wide up to 2.8 kHz, where single harmonics matter, and 750 Hz above.
LOW_BANDS, LOW_BINS, HIGH_BANDS, HIGH_BINS = 14, 4, 7, 15
BANDS = LOW_BANDS + HIGH_BANDS
LOW_VALUES = LOW_BANDS * LOW_BINS * Phases.count
NOTE = 16  # The values that a band tells the body and its neighbours, and hears from each.


class Block(nn.Module):
    """The bands inform a layer of the body, which informs the bands. Then they take their step."""

    def __init__(self, width: int, band_width: int) -> None:
        super().__init__()
        self.note = nn.Linear(band_width, NOTE)
        self.collect = _silenced(nn.Linear(BANDS * NOTE, width))
        self.advise = nn.Linear(width, BANDS * NOTE)
        self.hear = nn.Linear(3 * NOTE, band_width)
        self.band = Layer(band_width)

    def step_bands(
        self, bands: Tensor, notes: Tensor, values: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        advice = self.advise(normalize(values)).view_as(notes)
        below = torch.cat([notes[:, :, :1], notes[:, :, :-1]], 2)
        above = torch.cat([notes[:, :, 1:], notes[:, :, -1:]], 2)
        bands = bands + self.hear(torch.cat([below, above, advice], -1))
        bands, state = self.band(bands, torch.unflatten(state, -1, (BANDS, -1)))
        return bands, state.flatten(1)


class BandNetwork(Network):
    """The bands correct the body's gains, and give the other rows of a refining mask."""

    spec = replace(SPEC, filterbank="refining-stft", features="phases")
    features = Phases(CHANNELS)

    def __init__(self, width: int, depth: int, band_width: int) -> None:
        super().__init__(width, depth)
        self.sizes = (width, depth, band_width)
        self.state_sizes += [BANDS * band_width] * depth
        self.read_low = nn.Linear(LOW_BINS * Phases.count, band_width)
        self.read_high = nn.Linear(HIGH_BINS * Phases.count, band_width)
        self.places = nn.Parameter(0.1 * torch.randn(BANDS * band_width))
        self.blocks = nn.ModuleList(Block(width, band_width) for _ in range(depth))
        self.write_low = _silenced(nn.Linear(band_width, LOW_BINS * ROWS))
        self.write_high = _silenced(nn.Linear(band_width, HIGH_BINS * ROWS))

    @classmethod
    def around(cls, smaller: Network) -> BandNetwork:
        """A large network that starts by deciding exactly as a trained, smaller one does."""
        width, depth = smaller.sizes
        network = cls(width, depth, LARGE[2])
        network.load_state_dict(smaller.state_dict(), strict=False)
        return network

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        values, bins = self.read(features), features.mT.flatten(2)
        low = self.read_low(torch.unflatten(bins[..., :LOW_VALUES], -1, (LOW_BANDS, -1)))
        high = self.read_high(torch.unflatten(bins[..., LOW_VALUES:], -1, (HIGH_BANDS, -1)))
        bands = torch.cat([low, high], 2) + self.places.view(BANDS, -1).to(low.dtype)
        states = list(torch.split(state, self.state_sizes, -1))
        for body, (layer, block) in enumerate(zip(self.layers, self.blocks, strict=True)):
            assert isinstance(block, Block)
            notes, band = block.note(bands), len(self.layers) + body
            values, states[body] = layer(values + block.collect(notes.flatten(2)), states[body])
            bands, states[band] = block.step_bands(bands, notes, values, states[band])
        gains, voice = self.decide(values, features)
        low, high = torch.split(normalize(bands), [LOW_BANDS, HIGH_BANDS], 2)
        rows = torch.cat([self.write_low(low).flatten(2), self.write_high(high).flatten(2)], -1)
        logits = torch.unflatten(rows, -1, (CHANNELS, ROWS)).mT.flatten(2).float()
        logits = logits + functional.pad(gains, (0, (ROWS - 1) * CHANNELS))
        return logits.sigmoid(), voice, torch.cat(states, -1)


def build(width: int, depth: int, band_width: int = 0) -> Network:
    """A new network with these `sizes`."""
    return BandNetwork(width, depth, band_width) if band_width else Network(width, depth)


def _silenced(linear: nn.Linear) -> nn.Linear:
    for parameter in linear.parameters():
        nn.init.zeros_(parameter)
    return linear
