"""What a band's forest learns from: the rows of the units drawn, and the truth about them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxsieve.models.forest import sampling
from voxsieve.models.forest.folds import Masked
from voxsieve.models.forest.layout import Layout
from voxsieve.models.forest.settings import Settings
from voxsieve.streaming.arrays import Floats

DRAWS = {"power": sampling.draw_by_power, "uniform": sampling.draw_uniformly}


class Truth(NamedTuple):
    """Of the voting units, `(..., frames, units)`, each for all the bins that take its vote."""

    power: Floats
    share: Floats
    dominant: NDArray[np.bool_]
    groups: NDArray[np.int8]

    @classmethod
    def of(cls, layout: Layout, masked: Masked) -> Truth:
        scene, mask = masked
        frames = len(mask) - layout.late
        pooled = scene.pool(layout.voters, scene.share, scene.margin)
        power, share, margin = (own[:frames] for own in pooled)
        dominant = margin >= 0.5
        last = None if layout.mask_late is None else mask[layout.mask_late :][:frames, layout.bins]
        return cls(power, share, dominant, sampling.groups_of(dominant, last))


class Lesson:
    """One band's training units."""

    def __init__(
        self,
        layout: Layout,
        band: slice,
        truth: Truth,
        settings: Settings,
        count: int,
        random: np.random.Generator,
    ) -> None:
        power, share, dominant, groups = Truth._make(own[..., band].ravel() for own in truth)
        units, self.weights = DRAWS[settings.sampling](groups, power, count, random)
        self.dominant = dominant[units]
        self.labels = (share if settings.labels == "share" else dominant)[units].astype(np.float32)
        self.rows = np.empty((len(units), len(layout.cells)), np.float32)
        self._columns = layout.columns(band)
        places = np.unravel_index(units, truth.power[..., band].shape)
        self._scenes, self._frames, self._units = places

    def gather(self, scene: int, sheet: Floats) -> None:
        own = slice(*np.searchsorted(self._scenes, [scene, scene + 1]))
        self.rows[own] = sheet[self._frames[own, None], self._columns[self._units[own]]]
