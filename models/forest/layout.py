"""Where a layer looks: its delay, its bands, and the neighbourhoods of each unit.

For each frame, everything that the layer can see is laid side by side in one *sheet*. A unit's
*row* is a fixed choice of the sheet's columns.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxsieve.models.forest.pitch import wire_pitch
from voxsieve.models.forest.settings import BINS, Settings
from voxsieve.models.forest.views import ENVELOPE_BINS, Guide, Views
from voxsieve.models.forest.wiring import Plane, Wiring

Indices = NDArray[np.int64]

# In frames of 16 ms and bins of 15.6 Hz: from one harmonic over a phone to several in one frame.
FIRST_WINDOWS = [(3, 3), (3, 9), (3, 21), (1, 49), (5, 5), (5, 13), (7, 9), (9, 3), (9, 7)]
LATER_WINDOWS = [(3, 9), (1, 49), (5, 13), (9, 3)]
PLAIN_WINDOW = (3, 5)  # The trees see these units as they are.
GUIDE_WINDOW = (2, 3)
# Above 2.5 kHz harmonics blur and hold little power, so one vote serves two bins, then four.
VOTING_BINS = np.r_[0:160, 160:256:2, 256:BINS:4]
BAND_GROWTH = 3.0  # The top band is e to this power times as wide as the lowest.


class Cell(NamedTuple):
    """One value of a unit's row."""

    plane: str
    age: int
    offset: int  # In bins from the unit, or the column itself in a plane that is not of bins.


class Window(NamedTuple):
    """Columns of a row that are projected together."""

    columns: list[int]
    z_scored: bool


class Layout:
    def __init__(self, settings: Settings, layer: int) -> None:
        # Each layer waits for an equal part of the look-ahead, and sees that much of the last mask.
        before, self.late = (
            -(-settings.look_ahead * done // settings.layers) for done in (layer, layer + 1)
        )
        self.mask_late = before if layer else None
        self.guided = settings.templates > 0 or settings.network_steps > 0
        self.bins = VOTING_BINS if settings.bands <= len(VOTING_BINS) else np.arange(BINS)
        self.bands = _bands(len(self.bins), settings.bands)

        plain = [Cell("bin", self.late, 0), *self._cells("level", PLAIN_WINDOW, 0)]
        sizes = LATER_WINDOWS if layer else FIRST_WINDOWS
        windows = [(self._cells("level", size, 0), z) for z in (False, True) for size in sizes]
        if layer:
            plain += self._cells("mask", PLAIN_WINDOW, before)
            windows += [(self._cells("mask", size, before), False) for size in sizes]
        self._widths = {"envelope": len(ENVELOPE_BINS), "pitch": 4 if layer else 2}
        if self.guided:
            plain += self._cells("guide", GUIDE_WINDOW, self.late)
            plain += self._cells("guess", GUIDE_WINDOW, self.late)
            plain += [Cell(f"comb{source}", self.late, 0) for source in range(2 if layer else 1)]
            for name, width in self._widths.items():
                plain += [Cell(name, self.late, column) for column in range(width)]
            if layer:
                windows += [(self._cells("verdict", size, before), False) for size in sizes]
        self.plain_count = len(plain)
        self.cells = list(dict.fromkeys([*plain, *(cell for own, _ in windows for cell in own)]))
        self.windows = [Window(list(map(self.cells.index, own)), z) for own, z in windows]
        # Trees are coarse, so where a share is known they learn its correction rather than it anew.
        known = Cell("guess" if settings.network_steps else "mask", self.late, 0)
        corrects = settings.labels == "share" and known in self.cells
        self.start = self.cells.index(known) if corrects else None
        self._pages = sorted({(cell.plane, cell.age) for cell in self.cells})

    def columns(self, band: slice) -> Indices:
        """The sheet's `(units, cells)` columns that make a band's rows. Edge bins repeat."""
        widths = [self._widths.get(plane, BINS) for plane, _ in self._pages]
        starts = dict(zip(self._pages, np.cumsum([0, *widths]), strict=False))
        bins = self.bins[band]
        places = [
            starts[plane, age]
            + (0 * bins + offset if plane in self._widths else (bins + offset).clip(0, BINS - 1))
            for plane, age, offset in self.cells
        ]
        return np.stack(places, axis=1)

    @property
    def voters(self) -> Indices:
        """For each bin, the unit whose vote it takes."""
        return np.abs(np.arange(BINS)[:, None] - self.bins).argmin(axis=1)

    def wire_sheet(self, graph: Wiring, views: Views, guide: Guide | None) -> str:
        planes = {name: plane for name, plane in views._asdict().items() if plane}
        zeros = graph.node("Mul", views.level.name, graph.floats(0))
        numbers = graph.node("Add", zeros, graph.floats(range(BINS)))
        planes["bin"] = Plane(numbers, BINS, self.late)
        if guide:
            planes |= self._wire_wide_views(graph, views, guide)
        pages = []
        for name in dict.fromkeys(plane for plane, _ in self._pages):
            pages += graph.recall(planes[name], [age for own, age in self._pages if own == name])
        return graph.join(*pages)

    def _wire_wide_views(self, graph: Wiring, views: Views, guide: Guide) -> dict[str, Plane]:
        (shape,) = graph.recall(views.shape, [self.late])
        advice = guide.wire(graph, views, self.late)
        wide = {"guide": advice.verdict, "guess": advice.guess}
        spectra = [shape]
        if views.verdict:  # Each source's own spectrum, as far as the last layer knows it.
            (last,) = graph.recall(views.verdict, [self.late])
            spectra = [graph.node(operator, shape, last) for operator in ("Add", "Sub")]
        combs, pitches = zip(*(wire_pitch(graph, spectrum) for spectrum in spectra), strict=True)
        wide |= {f"comb{source}": comb for source, comb in enumerate(combs)}
        wide["pitch"] = graph.join(*pitches)
        return {
            name: Plane(value, self._widths.get(name, BINS), self.late)
            for name, value in wide.items()
        }

    def _cells(self, plane: str, size: tuple[int, int], newest: int) -> list[Cell]:
        """A window centred on the unit, or moved back as far as the missing future forces."""
        frames, bins = size
        first = max(self.late - frames // 2, newest)
        offsets = range(-(bins // 2), bins // 2 + 1)
        return [Cell(plane, first + age, offset) for age in range(frames) for offset in offsets]


def _bands(units: int, count: int) -> list[slice]:
    """Bands of at least one unit, narrow where the power is."""
    spare = np.expm1(np.linspace(0, BAND_GROWTH, count + 1)) / np.expm1(BAND_GROWTH)
    edges = np.arange(count + 1) + np.round((units - count) * spare).astype(int)
    return [slice(int(start), int(stop)) for start, stop in pairwise(edges)]
