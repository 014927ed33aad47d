"""Trains the layers one after another, each on new mixtures that the ones before have masked."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import batched, chain, islice
from typing import NamedTuple

import numpy as np

from voxsieve.models.forest import sampling, trees, views
from voxsieve.models.forest.guide import Guide, Sums, Templates, solve, wire_cue
from voxsieve.models.forest.layers import Band, Layer, wire_mask
from voxsieve.models.forest.layout import Layout
from voxsieve.models.forest.projections import Projections
from voxsieve.models.forest.scenes import Scene, Scenes
from voxsieve.models.forest.settings import SAMPLE_RATE, Settings
from voxsieve.models.forest.wiring import Wiring
from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.spectra import SHAPE

# A guide is too good on the sentences that it was fitted to, and forests that saw it there would
# trust it too much. So the forests meet each part of the audio with a guide fitted to the others.
FOLDS = 4
DEALT_SAMPLES = 4 * SAMPLE_RATE  # About a sentence.
GUIDE_MINUTES = (5, 1)  # For the first and later layers, as multiples of the forests' minutes.
LATER_TEMPLATES = 1 / 3
GUIDE_FRAME_STEP = (2, 1)  # Frames overlap, so new mixtures teach more where they come cheap.
SCENES_PER_BLOCK = 12
ROW_BYTES = 400e6  # The most that is gathered at once.
DRAWS = {"power": sampling.draw_by_power, "uniform": sampling.draw_uniformly}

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
        for scene in self._scenes.draw(minutes / FOLDS):
            mask = np.zeros_like(scene.share)
            for sheet, vote in self.layers:
                mask = vote(sheet(scene.features, mask))
            self._advance("scene", len(self.layers))
            yield Masked(scene, mask)


class Trainer:
    """`advance` hears of each "scene" and each "band" that is done, and for which layer."""

    def __init__(
        self,
        first: Floats,
        second: Floats,
        settings: Settings,
        seed: int = 0,
        threads: int = 1,
        advance: Callable[[str, int], None] = lambda kind, layer: None,
    ) -> None:
        self._settings, self._threads, self._advance = settings, threads, advance
        self._random = np.random.default_rng(seed)
        parts = zip(_deal(first), _deal(second), strict=True)
        self._folds = [Fold(Scenes(*part, settings, self._random), advance) for part in parts]

    def train(self) -> list[Layer]:
        layers = []
        for index in range(self._settings.layers):
            layout = Layout(self._settings, index)
            guide, *fold_guides = self._fit_guides(layout, index)
            sheets = [
                views.probe(partial(layout.wire_sheet, guide=own), layout.mask_late)
                for own in fold_guides
            ]
            layers.append(Layer(layout, guide, list(self._grow_bands(layout, index, sheets))))
            if index + 1 < self._settings.layers:
                graph = Wiring()
                votes = layers[-1].wire_votes(graph, "sheet")
                vote = graph.probe(wire_mask(graph, votes, self._settings.labels), "sheet")
                for fold, sheet in zip(self._folds, sheets, strict=True):
                    fold.layers.append((sheet, vote))
        return layers

    def _fit_guides(self, layout: Layout, index: int) -> list[Guide | None]:
        """The guide of all the audio, then one for each fold that leaves it out."""
        if not layout.guided:
            return [None] * (1 + FOLDS)
        settings, later, late = self._settings, index > 0, layout.late
        minutes = settings.mixture_minutes * GUIDE_MINUTES[later]
        draws = [fold.draw(minutes) for fold in self._folds]
        openings = [list(islice(draw, SCENES_PER_BLOCK)) for draw in draws]

        def frames(step: Step, masked: Iterable[Masked]) -> tuple[Floats, Floats, Floats]:
            parts = []
            for scene, mask in masked:
                values = step(scene.features, mask)[late:]
                verdicts = scene.features[:, SHAPE] * (2 * scene.share - 1)
                weights = np.sqrt(scene.power).mean(axis=1)
                chosen = slice(0, len(values), GUIDE_FRAME_STEP[later])
                parts.append((values[chosen], verdicts[chosen], weights[chosen]))
            values, verdicts, weights = map(np.concatenate, zip(*parts, strict=True))
            return values, verdicts, weights

        cue = views.probe(partial(wire_cue, late=late), layout.mask_late)
        cues, _, weights = frames(cue, chain(*openings))
        count = max(round(settings.templates * (LATER_TEMPLATES if later else 1)), 1)
        templates = Templates.choose(cues, weights, count, self._random)
        terms = views.probe(
            lambda graph, own: templates.wire_terms(graph, wire_cue(graph, own, late)),
            layout.mask_late,
        )
        sums = []
        for opening, draw in zip(openings, draws, strict=True):
            blocks = batched(chain(opening, draw), SCENES_PER_BLOCK, strict=False)
            sums.append(Sums.of(templates, (frames(terms, block) for block in blocks)))
        others = [sums[:fold] + sums[fold + 1 :] for fold in range(FOLDS)]
        return [solve(templates, parts) for parts in (sums, *others)]

    def _grow_bands(self, layout: Layout, index: int, sheets: list[Step]) -> Iterator[Band]:
        settings = self._settings
        pool = [
            (sheet, masked)
            for fold, sheet in zip(self._folds, sheets, strict=True)
            for masked in fold.draw(settings.mixture_minutes)
        ]
        truths = (_Truth.of(layout, masked) for _, masked in pool)
        truth = _Truth(*map(np.stack, zip(*truths, strict=True)))
        count = settings.samples_in(index)
        at_once = max(int(ROW_BYTES / (4 * count * len(layout.cells))), 1)
        for bands in batched(layout.bands, at_once, strict=False):
            lessons = [
                _Lesson(layout, band, truth, settings, count, self._random) for band in bands
            ]
            for number, (sheet, (scene, mask)) in enumerate(pool):
                columns = sheet(scene.features, mask)[layout.late :]
                for lesson in lessons:
                    lesson.gather(number, columns)
            for lesson in lessons:
                yield self._grow(layout, lesson)
                self._advance("band", index)

    def _grow(self, layout: Layout, lesson: _Lesson) -> Band:
        projections = Projections.fit(layout, lesson.rows, lesson.dominant)
        graph = Wiring()
        features = graph.probe(projections.wire(graph, "rows"), "rows")(lesson.rows)
        seed = int(self._random.integers(2**31))
        forest = trees.grow(
            features, lesson.labels, lesson.weights, self._settings, seed, self._threads
        )
        return Band(projections, forest)


def _deal(source: Floats) -> list[Floats]:
    """Deal a source out to the folds in turn, so that each gets some of every long recording."""
    pieces = np.array_split(source, FOLDS * max(len(source) // (FOLDS * DEALT_SAMPLES), 1))
    return [np.concatenate(pieces[fold::FOLDS]) for fold in range(FOLDS)]


class _Truth(NamedTuple):
    """Of the voting units, `(..., frames, units)`, each for all the bins that take its vote."""

    power: Floats
    share: Floats
    dominant: np.ndarray
    groups: np.ndarray

    @classmethod
    def of(cls, layout: Layout, masked: Masked) -> _Truth:
        scene, mask = masked
        frames = len(mask) - layout.late
        starts = np.searchsorted(layout.voters, range(len(layout.bins)))
        own = scene.power
        power, share, margin = (
            np.add.reduceat((own * values)[:frames], starts, axis=1)
            for values in (1, scene.share, scene.margin)
        )
        dominant = 2 * margin >= power
        last = None if layout.mask_late is None else mask[layout.mask_late :][:frames, layout.bins]
        return cls(power, share / (power + 1e-20), dominant, sampling.groups_of(dominant, last))


class _Lesson:
    """One band's training units."""

    def __init__(
        self,
        layout: Layout,
        band: slice,
        truth: _Truth,
        settings: Settings,
        count: int,
        random: np.random.Generator,
    ) -> None:
        power, share, dominant, groups = (values[..., band].ravel() for values in truth)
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
