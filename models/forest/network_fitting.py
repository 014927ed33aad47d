"""Trains the guiding network for all layers at once, on ever new mixtures."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch.nn import functional

from voxsieve.models.forest import views
from voxsieve.models.forest.layout import Layout
from voxsieve.models.forest.network import (
    CUE_SIZE,
    CUE_STEPS,
    FIRST_LAGS,
    HIDDEN_STEPS,
    LATER_LAGS,
    MOST_FUTURE_FRAMES,
    WIDTH,
    Dense,
    NetworkGuide,
    wire_cue,
)
from voxsieve.models.forest.quantized import Quantized
from voxsieve.models.forest.scenes import Scenes
from voxsieve.models.muon import Muon
from voxsieve.streaming.arrays import Floats

PIECES, PIECE_FRAMES = 16, 64  # In a batch.
KEPT_SCENES, NEW_SCENES = 64, 2  # New in each step, so that a frame is seen about twice.
LEARNING_RATE = 8e-3
WEIGHT_DECAY, MOMENTUM, MUON_ITERATIONS = 0.1, 0.9, 4
WARM_UP, COOL_DOWN = 0.05, 0.7  # As parts of the run.
EARLY_WEIGHT = 0.25  # Of the loss of each layer but the last.
ERROR_FLOOR = 3e-4  # Of the mean frame's power. A smaller error is not worth more effort.


class Network(torch.nn.Module):
    """`NetworkGuide` in floating point, with a head for each layer."""

    def __init__(self, layouts: Sequence[Layout]) -> None:
        super().__init__()
        self._voters = layouts[0].voters
        self._lags = FIRST_LAGS + LATER_LAGS * (len(layouts) - 1)
        self._depths = [len(FIRST_LAGS + LATER_LAGS * layer) for layer in range(len(layouts))]
        self.entry = torch.nn.Linear(CUE_SIZE, WIDTH)
        self.blocks = torch.nn.ModuleList(torch.nn.Linear(2 * WIDTH, WIDTH) for _ in self._lags)
        self.heads = torch.nn.ModuleList(torch.nn.Linear(WIDTH, len(own.bins)) for own in layouts)

    def forward(self, cues: torch.Tensor) -> list[torch.Tensor]:
        """From `(frames, pieces, size)` cues to each layer's shares, which come late."""
        hidden = self.entry(cues / CUE_STEPS)
        active = [functional.layer_norm(hidden, [WIDTH]).relu()]
        for lag, block in zip(self._lags, self.blocks, strict=True):
            then = functional.pad(active[-1][:-lag], (0, 0, 0, 0, lag, 0))
            hidden = hidden + block(torch.cat([active[-1], then], dim=-1))
            active.append(functional.layer_norm(hidden, [WIDTH]).relu())
        heads = zip(self.heads, self._depths, strict=True)
        return [head(active[depth]).sigmoid() for head, depth in heads]

    def guides(self) -> list[NetworkGuide]:
        def dense(linear: torch.nn.Module, steps: int = HIDDEN_STEPS) -> Dense:
            weights, bias = (own.detach().numpy() for own in linear.parameters())
            return Dense(Quantized.of(weights.T / steps), bias)

        entry = dense(self.entry, CUE_STEPS)
        blocks = list(zip(self._lags, map(dense, self.blocks), strict=True))
        heads = zip(self.heads, self._depths, strict=True)
        return [NetworkGuide(entry, blocks[:end], dense(head), self._voters) for head, end in heads]


def fit_network(
    scenes: Scenes,
    layouts: Sequence[Layout],
    steps: int,
    random: np.random.Generator,
    advance: Callable[[], None],
) -> list[NetworkGuide]:
    """A guide for each layer."""
    torch.set_num_threads(1)  # More would make the file depend on their number.
    torch.manual_seed(int(random.integers(2**31)))
    network = Network(layouts)
    matrices = [own for own in network.parameters() if own.ndim == 2]
    muon = Muon(matrices, WEIGHT_DECAY, torch.float32, MOMENTUM, MUON_ITERATIONS)
    adam = torch.optim.Adam([own for own in network.parameters() if own.ndim == 1])
    lates = [min(layout.late, MOST_FUTURE_FRAMES) for layout in layouts]
    for step, (cues, *truth) in enumerate(islice(_batches(scenes, layouts[0], random), steps)):
        *early, last = (_loss(*own, *truth) for own in zip(network(cues), lates, strict=True))
        network.zero_grad()
        torch.autograd.backward(last + EARLY_WEIGHT * sum(early))
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        rate = LEARNING_RATE * min((step + 1) / WARM_UP, steps, (steps - step) / COOL_DOWN) / steps
        for optimizer in (adam, muon):
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
        advance()
    return network.guides()


def _loss(found: torch.Tensor, late: int, power: torch.Tensor, share: torch.Tensor) -> torch.Tensor:
    """The root of each frame's error, so that the nearly clean frames of a lone talker count."""
    frames = len(found) - late
    errors = (power[:frames] * (found[late:] - share[:frames]).square()).sum(dim=-1)
    return (errors + ERROR_FLOOR * power.sum(dim=-1).mean() + 1e-9).sqrt().mean()


def _batches(
    scenes: Scenes, layout: Layout, random: np.random.Generator
) -> Iterator[list[torch.Tensor]]:
    """The cues, powers and true shares of pieces of recent scenes."""
    cue = views.probe(wire_cue, None)
    kept: deque[tuple[Floats, ...]] = deque(maxlen=KEPT_SCENES)
    while True:
        for _ in range(NEW_SCENES):
            scene = scenes.scene()
            kept.append((cue(scene.features, scene.share), *scene.pool(layout.voters, scene.share)))
        pieces = []
        for index in random.integers(len(kept), size=PIECES):
            start = random.integers(len(kept[index][0]) - PIECE_FRAMES + 1)
            pieces.append([own[start : start + PIECE_FRAMES] for own in kept[index]])
        yield [torch.from_numpy(np.stack(own, axis=1)) for own in zip(*pieces, strict=True)]
