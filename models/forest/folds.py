"""The training audio in parts, so that each can stand in for audio that was never heard."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from voxsieve.models.forest.scenes import Scene, Scenes
from voxsieve.models.forest.settings import SAMPLE_RATE
from voxsieve.streaming.arrays import Floats

# Templates are too good on the sentences that they were fitted to, and forests would trust them too
# much. So the forests meet each part of the audio with templates fitted to the others. The network
# takes too long for that, and its one fold is all the audio.
FOLDS = 4
DEALT_SAMPLES = 4 * SAMPLE_RATE  # About a sentence.

Step = Callable[[Floats, Floats], Floats]  # Of a scene's features and the last layer's mask.


class Masked(NamedTuple):
    scene: Scene
    mask: Floats  # As the last layer gives it: late.


class Fold:
    """One part of each source, and the layers so far as they act on audio new to their guides."""

    def __init__(self, scenes: Scenes, advance: Callable[[str, int], None]) -> None:
        self._scenes, self._advance = scenes, advance
        self.layers: list[tuple[Step, Callable[[Floats], Floats]]] = []

    def draw(self, minutes: float) -> Iterator[Masked]:
        for scene in self._scenes.draw(minutes):
            mask = np.zeros_like(scene.share)
            for sheet, vote in self.layers:
                mask = vote(sheet(scene.features, mask))
            self._advance("scene", len(self.layers))
            yield Masked(scene, mask)


def deal(source: Floats) -> list[Floats]:
    """Deal a source out to the folds in turn, so that each gets some of every long recording."""
    pieces = np.array_split(source, FOLDS * max(len(source) // (FOLDS * DEALT_SAMPLES), 1))
    return [np.concatenate(pieces[fold::FOLDS]) for fold in range(FOLDS)]
