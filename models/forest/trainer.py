"""Trains the layers one after another, each on new mixtures that the ones before have masked."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import batched

import numpy as np

from voxsieve.models.forest import trees, views
from voxsieve.models.forest.folds import Fold, Step, deal
from voxsieve.models.forest.layers import Band, Layer, wire_mask
from voxsieve.models.forest.layout import Layout
from voxsieve.models.forest.lessons import Lesson, Truth
from voxsieve.models.forest.projections import Projections
from voxsieve.models.forest.scenes import Scenes
from voxsieve.models.forest.settings import Settings
from voxsieve.models.forest.template_fitting import fit_templates
from voxsieve.models.forest.wiring import Wiring
from voxsieve.streaming.arrays import Floats

ROW_BYTES = 400e6  # The most that is gathered at once.


class Trainer:
    """`advance` hears of each "step", "scene" and "band" that is done, and for which layer."""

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
        self._scenes = Scenes(first, second, settings, self._random)
        parts = (
            zip(deal(first), deal(second), strict=True) if settings.templates else [(first, second)]
        )
        self._folds = [Fold(Scenes(*part, settings, self._random), advance) for part in parts]

    def train(self) -> list[Layer]:
        layers = []
        layouts = [Layout(self._settings, index) for index in range(self._settings.layers)]
        for index, (guide, *fold_guides) in enumerate(self._fit_guides(layouts)):
            layout = layouts[index]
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

    def _fit_guides(self, layouts: list[Layout]) -> Iterator[Sequence[views.Guide | None]]:
        """For each layer as its turn comes: the file's guide, then one for each fold."""
        settings, random = self._settings, self._random
        if settings.network_steps:
            from voxsieve.models.forest.network_fitting import fit_network  # torch loads slowly.

            advance = partial(self._advance, "step", 0)
            guides = fit_network(self._scenes, layouts, settings.network_steps, random, advance)
            yield from ((guide, guide) for guide in guides)
        elif settings.templates:
            yield from (fit_templates(self._folds, layout, settings, random) for layout in layouts)
        else:
            yield from [(None, None)] * len(layouts)

    def _grow_bands(self, layout: Layout, index: int, sheets: list[Step]) -> Iterator[Band]:
        settings = self._settings
        pool = [
            (sheet, masked)
            for fold, sheet in zip(self._folds, sheets, strict=True)
            for masked in fold.draw(settings.mixture_minutes / len(self._folds))
        ]
        truths = (Truth.of(layout, masked) for _, masked in pool)
        truth = Truth(*map(np.stack, zip(*truths, strict=True)))
        count = settings.samples_in(index)
        at_once = max(int(ROW_BYTES / (4 * count * len(layout.cells))), 1)
        for bands in batched(layout.bands, at_once, strict=False):
            lessons = [Lesson(layout, band, truth, settings, count, self._random) for band in bands]
            for number, (sheet, (scene, mask)) in enumerate(pool):
                columns = sheet(scene.features, mask)[layout.late :]
                for lesson in lessons:
                    lesson.gather(number, columns)
            for lesson in lessons:
                yield self._grow(layout, lesson)
                self._advance("band", index)

    def _grow(self, layout: Layout, lesson: Lesson) -> Band:
        projections = Projections.fit(layout, lesson.rows, lesson.dominant)
        graph = Wiring()
        features = graph.probe(projections.wire(graph, "rows"), "rows")(lesson.rows)
        seed = int(self._random.integers(2**31))
        start = 0 if layout.start is None else lesson.rows[:, layout.start] / views.MASK_STEPS
        labels = np.asarray(lesson.labels - start, np.float32)
        forest = trees.grow(features, labels, lesson.weights, self._settings, seed, self._threads)
        return Band(projections, forest)
