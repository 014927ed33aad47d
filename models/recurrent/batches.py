"""Cuts scenes into batches, carrying each scene's state from one batch to its next.

Gradients reach back one stretch, but state reaches back through whole scenes and often into the
scene before. So the network learns both how a stream starts and how it runs on for hours.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from voxsieve.models.mixing import Mixer
from voxsieve.models.recurrent.network import SPEC
from voxsieve.streaming.engine import Features
from voxsieve.streaming.stft import Stft

STREAMS, FRAMES = 24, 160
LANES_PER_STREAM = 4  # More scenes than a batch holds, so that batches in a row differ.
STRETCHES_PER_SCENE = [2, 2, 3, 4, 6]
FRESH_START_CHANCE = 0.6
LEVEL_SPREAD_DB = 5  # Between a scene and the next, whose talker may be further away.

FILTERBANK = Stft(SPEC, SPEC.sample_rate)


class Batch(NamedTuple):
    lanes: Tensor  # A stream continues the one that last had its lane,
    continued: Tensor  # unless this is false: then it starts with no state.
    units: Tensor
    features: Tensor
    speech: Tensor  # Shaped (streams, samples).

    @classmethod
    def join(cls, batches: list[Batch]) -> Batch:
        parts = zip(zip(*batches, strict=True), (0, 0, 1, 1, 0), strict=True)
        return cls(*(torch.cat(part, stream_axis) for part, stream_axis in parts))


class Batches:
    """An endless supply, with features from the engine's own code."""

    def __init__(self, mixer: Mixer, features: Features, streams: int, first_lane: int = 0) -> None:
        self._features = features
        self._mixer, self._streams, self._first_lane = mixer, streams, first_lane
        lanes = LANES_PER_STREAM * streams
        self._engine_state = np.zeros(
            (lanes, FILTERBANK.analysis_state_size + features.state_size), np.float32
        )
        self._stretches: list[list[np.ndarray]] = [[] for _ in range(lanes)]
        self._gains = np.ones((lanes, 1), np.float32)
        self._bins, self._continued = np.zeros(lanes, int), np.zeros(lanes, bool)

    def draw(self) -> Batch:
        lanes = self._mixer.random.choice(len(self._stretches), self._streams, replace=False)
        frames = np.empty((FRAMES, len(lanes), SPEC.hop_samples), np.float32)
        speech = np.empty((len(lanes), FRAMES * SPEC.hop_samples), np.float32)
        for stream, lane in enumerate(lanes):
            mixture, speech[stream] = self._next_stretch(lane)
            frames[:, stream] = mixture.reshape(FRAMES, -1)
        state, continued = self._engine_state[lanes], self._continued[lanes]
        units = FILTERBANK.analyze(frames, state[:, : FILTERBANK.analysis_state_size])
        for stream, lane in enumerate(lanes):
            units[:, stream, self._bins[lane] :] = 0
        heard = units * self._gains[lanes]
        features = self._features.extract(heard, state[:, FILTERBANK.analysis_state_size :])
        self._engine_state[lanes], self._continued[lanes] = state, True
        lanes += self._first_lane
        return Batch(*map(torch.from_numpy, (lanes, continued, units, features, speech)))

    def _next_stretch(self, lane: int) -> np.ndarray:
        if not self._stretches[lane]:
            random = self._mixer.random
            count = int(random.choice(STRETCHES_PER_SCENE))
            scene = self._mixer.scene(count * FRAMES * SPEC.hop_samples)
            self._stretches[lane] = np.split(np.stack([scene.mixture, scene.speech]), count, axis=1)
            self._bins[lane] = int(scene.top_hz * SPEC.window_samples / SPEC.sample_rate) + 1
            self._gains[lane] = 10 ** (random.normal(0, LEVEL_SPREAD_DB) / 20)
            if random.random() < FRESH_START_CHANCE:
                self._engine_state[lane] = self._continued[lane] = 0
        return self._stretches[lane].pop(0)
