"""Cuts scenes into batches, carrying each scene's state from one batch to its next.

Gradients reach back one stretch, but state reaches back through whole scenes and often into the
scene before. So the network learns both how a stream starts and how it runs on for hours.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from voxsieve.models.mixing import Mixer
from voxsieve.models.recurrent.network import CHANNELS, SPEC
from voxsieve.streaming.levels import Levels
from voxsieve.streaming.stft import Stft

STREAMS, FRAMES = 32, 120
LANES = 4 * STREAMS  # More scenes than a batch holds, so that batches in a row differ.
STRETCHES_PER_SCENE = [2, 3, 4, 6]
FRESH_START_CHANCE = 0.75

FILTERBANK, FEATURES = Stft(SPEC, SPEC.sample_rate), Levels(CHANNELS)


class Batch(NamedTuple):
    lanes: Tensor  # The rows of `Batches.network_state` that the batch continues.
    units: Tensor
    features: Tensor
    speech: Tensor  # Shaped (streams, samples).


class Batches:
    """An endless supply, with features from the engine's own code."""

    def __init__(self, mixer: Mixer, network_state_size: int) -> None:
        self._mixer = mixer
        self.network_state = torch.zeros(LANES, network_state_size)
        self._engine_state = np.zeros(
            (LANES, FILTERBANK.analysis_state_size + FEATURES.state_size), np.float32
        )
        self._stretches: list[list[np.ndarray]] = [[] for _ in range(LANES)]
        self._bins = np.zeros(LANES, int)

    def draw(self) -> Batch:
        lanes = self._mixer.random.choice(LANES, STREAMS, replace=False)
        mixture, speech = np.stack([self._next_stretch(lane) for lane in lanes], axis=1)
        frames = np.ascontiguousarray(mixture.reshape(STREAMS, FRAMES, -1).swapaxes(0, 1))
        state = self._engine_state[lanes]
        units = FILTERBANK.analyze(frames, state[:, : FILTERBANK.analysis_state_size])
        for stream, lane in enumerate(lanes):
            units[:, stream, self._bins[lane] :] = 0
        features = FEATURES.extract(units, state[:, FILTERBANK.analysis_state_size :])
        self._engine_state[lanes] = state
        return Batch(*map(torch.from_numpy, (lanes, units, features, speech)))

    def _next_stretch(self, lane: int) -> np.ndarray:
        if not self._stretches[lane]:
            random = self._mixer.random
            count = int(random.choice(STRETCHES_PER_SCENE))
            scene = self._mixer.scene(count * FRAMES * SPEC.hop_samples)
            self._stretches[lane] = np.split(np.stack([scene.mixture, scene.speech]), count, axis=1)
            self._bins[lane] = int(scene.top_hz * SPEC.window_samples / SPEC.sample_rate) + 1
            if random.random() < FRESH_START_CHANCE:
                self._engine_state[lane] = self.network_state[lane] = 0.0
        return self._stretches[lane].pop(0)
