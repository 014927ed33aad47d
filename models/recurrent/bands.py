"""The larger network. Beside a body that reads whole frames, it follows each band by itself.

All bands share one set of weights, so what is learnt of a noise at one pitch holds at the others.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from voxsieve.models.recurrent.network import BODY_FEATURES, CHANNELS, SPEC, Layer, normalize
from voxsieve.streaming.refining import ROWS, Phases

SIZES = (160, 3, 48)  # Of the bundled model.
# Bands are 200 Hz wide up to 2.8 kHz, where single harmonics matter, and 750 Hz above.
LOW_BANDS, LOW_BINS, HIGH_BANDS, HIGH_BINS = 14, 4, 7, 15
BANDS = LOW_BANDS + HIGH_BANDS
FEATURES = Phases.count * ROWS
NOTE = 16  # The values that a band tells the body and its neighbours, and hears from each.

# Where each band finds what it hears, among the bands' notes followed by the body's.
HEARD = [
    [max(band - 1, 0), min(band + 1, BANDS - 1), BANDS + band] for band in range(BANDS)
]  # fmt: skip


class Block(nn.Module):
    """The bands inform the body, which informs the bands. Each then takes a recurrent step."""

    def __init__(self, width: int, band_width: int) -> None:
        super().__init__()
        self.note = nn.Linear(band_width, NOTE)
        self.collect = nn.Linear(BANDS * NOTE, width)
        self.body = Layer(width)
        self.advise = nn.Linear(width, BANDS * NOTE)
        self.hear = nn.Linear(3 * NOTE, band_width)
        self.band = Layer(band_width)

    def forward(
        self, values: Tensor, bands: Tensor, body_state: Tensor, band_state: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        notes = self.note(bands)
        values, body_state = self.body(values + self.collect(notes.flatten(2)), body_state)
        advice = self.advise(normalize(values)).unflatten(-1, (BANDS, NOTE))
        below = torch.cat([notes[:, :, :1], notes[:, :, :-1]], 2)
        above = torch.cat([notes[:, :, 1:], notes[:, :, -1:]], 2)
        bands = bands + self.hear(torch.cat([below, above, advice], -1))
        bands, band_state = self.band(bands, band_state.unflatten(-1, (BANDS, -1)))
        return values, bands, body_state, band_state.flatten(1)


class BandNetwork(nn.Module):
    spec = replace(SPEC, filterbank="refining-stft", features="phases")
    features = Phases(ROWS * CHANNELS)

    def __init__(self, width: int, depth: int, band_width: int) -> None:
        super().__init__()
        self.sizes = (width, depth, band_width)
        self.state_sizes = [width, BANDS * band_width] * depth
        self.state_size = sum(self.state_sizes)
        self.embed = nn.Linear(BODY_FEATURES * CHANNELS, width)
        self.read_low = nn.Linear(LOW_BINS * FEATURES, band_width)
        self.read_high = nn.Linear(HIGH_BINS * FEATURES, band_width)
        self.places = nn.Parameter(0.1 * torch.randn(BANDS * band_width))
        self.blocks = nn.ModuleList(Block(width, band_width) for _ in range(depth))
        self.write_low = nn.Linear(band_width, LOW_BINS * ROWS)
        self.write_high = nn.Linear(band_width, HIGH_BINS * ROWS)
        self.voice = nn.Linear(width, 1)
        for linear in (self.write_low, self.write_high):
            linear.weight.data *= 0.2
            linear.bias.data *= 0

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the mask, the logit of speech and the next state, shaped as the engine's."""
        values = functional.gelu(self.embed(features[:, :, 0, : BODY_FEATURES * CHANNELS]))
        bins = features.reshape(*features.shape[:2], FEATURES, CHANNELS).mT.flatten(2)
        edge = LOW_BANDS * LOW_BINS * FEATURES
        low = self.read_low(bins[..., :edge].unflatten(-1, (LOW_BANDS, -1)))
        high = self.read_high(bins[..., edge:].unflatten(-1, (HIGH_BANDS, -1)))
        bands = torch.cat([low, high], 2) + self.places.view(BANDS, -1).to(low.dtype)
        states = list(torch.split(state, self.state_sizes, -1))
        for index, block in enumerate(self.blocks):
            own = slice(2 * index, 2 * index + 2)
            values, bands, *states[own] = block(values, bands, *states[own])
        low, high = torch.split(normalize(bands), [LOW_BANDS, HIGH_BANDS], 2)
        logits = torch.cat([self.write_low(low).flatten(2), self.write_high(high).flatten(2)], -1)
        mask = logits.unflatten(-1, (CHANNELS, ROWS)).mT.flatten(2).float().sigmoid()
        return mask, self.voice(normalize(values)).float()[..., 0], torch.cat(states, -1)
