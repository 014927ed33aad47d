"""Fits a layer's templates, on more mixtures than memory would hold."""

from collections.abc import Iterable
from functools import partial
from itertools import batched, chain, islice

import numpy as np

from voxsieve.models.forest import views
from voxsieve.models.forest.folds import FOLDS, Fold, Masked, Step
from voxsieve.models.forest.layout import Layout
from voxsieve.models.forest.settings import Settings
from voxsieve.models.forest.templates import Sums, TemplateGuide, Templates, solve, wire_cue
from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.spectra import SHAPE

GUIDE_MINUTES = (5, 1)  # For the first and later layers, as multiples of the forests' minutes.
LATER_TEMPLATES = 1 / 3
GUIDE_FRAME_STEP = (2, 1)  # Frames overlap, so new mixtures teach more where they come cheap.
SCENES_PER_BLOCK = 12


def fit_templates(
    folds: list[Fold], layout: Layout, settings: Settings, random: np.random.Generator
) -> list[TemplateGuide]:
    """The guide of all the audio, then one for each fold that leaves it out."""
    later, late = layout.mask_late is not None, layout.late
    minutes = settings.mixture_minutes * GUIDE_MINUTES[later]
    draws = [fold.draw(minutes / FOLDS) for fold in folds]
    openings = [list(islice(draw, SCENES_PER_BLOCK)) for draw in draws]

    def frames(step: Step, masked: Iterable[Masked]) -> tuple[Floats, ...]:
        """The step's values, the true verdicts and the weights."""
        parts = []
        for scene, mask in masked:
            values = step(scene.features, mask)[late:]
            verdicts = scene.features[:, SHAPE] * (2 * scene.share.clip(0, 1) - 1)
            weights = np.sqrt(scene.power).mean(axis=1)
            chosen = slice(0, len(values), GUIDE_FRAME_STEP[later])
            parts.append((values[chosen], verdicts[chosen], weights[chosen]))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    cue = views.probe(partial(wire_cue, late=late), layout.mask_late)
    cues, _, weights = frames(cue, chain(*openings))
    count = max(round(settings.templates * (LATER_TEMPLATES if later else 1)), 1)
    templates = Templates.choose(cues, weights, count, random)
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
