"""A guide with no network: it is solved in closed form, and the forests decide when to trust it.

It compares the frame with stored frames of training mixtures, and maps the likenesses to each
unit's verdict by ridge regression.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.linalg

from voxsieve.models.forest.quantized import BYTE_ZERO, Quantized
from voxsieve.models.forest.settings import BINS
from voxsieve.models.forest.views import Advice, Views
from voxsieve.models.forest.wiring import Plane, Wiring
from voxsieve.streaming.arrays import Floats

CUE_BINS = 112  # Up to 1,750 Hz, where harmonics stand apart. The envelope covers the rest.
PAST_FRAMES, FUTURE_FRAMES = 2, 2
ENVELOPE_GAIN = 3  # Its few values tell like voices apart as well as all the harmonics do.
LEAST_LIKENESS = 0.1  # The cosine below which a template has no say.
LIKENESS_GAIN = 400
RIDGE = 2e-3  # Of the mean energy of a term.
CUE_RIDGE = 6  # The cue's own terms are larger than the likenesses, and are held back as much more.


def wire_cue(graph: Wiring, views: Views, late: int) -> str:
    """What is compared: the spectrum before, at and after the frame, and the last verdicts."""

    def around(plane: Plane) -> list[str]:
        low = plane._replace(name=graph.slice(plane.name, 0, CUE_BINS), width=CUE_BINS)
        ages = {max(late - FUTURE_FRAMES, plane.late), late, late + PAST_FRAMES}
        return graph.recall(low, sorted(ages))

    envelope = graph.node("Mul", *graph.recall(views.envelope, [late]), graph.floats(ENVELOPE_GAIN))
    return graph.join(
        *around(views.shape), envelope, *(around(views.verdict) if views.verdict else [])
    )


@dataclass(frozen=True)
class Templates:
    mean: Floats
    directions: Quantized

    @classmethod
    def choose(
        cls, cues: Floats, weights: Floats, count: int, random: np.random.Generator
    ) -> Templates:
        """Keep up to `count` of the `(frames, size)` cues, the louder ones more likely."""
        mean = cues.mean(axis=0).round()
        turns = random.exponential(size=len(cues)) / (weights + 1e-9)
        chosen = (cues[np.argsort(turns)[:count]] - mean).clip(1 - BYTE_ZERO, BYTE_ZERO - 1)
        chosen /= np.linalg.norm(chosen, axis=1, keepdims=True) + 1
        return cls(mean, Quantized.of(chosen.T))

    def wire_terms(self, graph: Wiring, cue: str) -> str:
        """The regression's terms, as bytes: the likeness to each template, then the cue itself."""
        limits = graph.floats(1 - BYTE_ZERO), graph.floats(BYTE_ZERO - 1)
        centred = graph.node("Clip", graph.node("Sub", cue, graph.floats(self.mean)), *limits)
        energy = graph.node("Add", graph.reduce("ReduceSumSquare", centred), graph.floats(1))
        product = self.directions.times(graph, centred, BYTE_ZERO)
        cosine = graph.node("Div", product, graph.node("Sqrt", energy))
        excess = graph.node("Relu", graph.node("Sub", cosine, graph.floats(LEAST_LIKENESS)))
        likeness = graph.node("Mul", graph.node("Mul", excess, excess), graph.floats(LIKENESS_GAIN))
        terms = graph.join(likeness, graph.node("Add", centred, graph.floats(BYTE_ZERO)))
        return graph.cast(graph.node("QuantizeLinear", terms, graph.floats(1)))


@dataclass(frozen=True)
class TemplateGuide:
    templates: Templates
    weights: Quantized
    bias: Floats

    def wire(self, graph: Wiring, views: Views, late: int) -> Advice:
        terms = self.templates.wire_terms(graph, wire_cue(graph, views, late))
        verdict = graph.node("Add", self.weights.times(graph, terms, 0), graph.floats(self.bias))
        verdict = graph.node("Round", verdict)
        shape = graph.node("Add", *graph.recall(views.shape, [late]), graph.floats(1))
        ratio = graph.node("Div", verdict, shape)
        return Advice(verdict, graph.node("Clip", ratio, graph.floats(-2), graph.floats(2)))


class Sums(NamedTuple):
    """The normal equations of the regression, whose last term is a constant one."""

    gram: Floats  # Only the upper triangle.
    moments: Floats

    @classmethod
    def of(cls, templates: Templates, blocks: Iterable[Sequence[Floats]]) -> Sums:
        """Each block has the terms, the true verdicts and the weights of some frames."""
        centres = _centres(templates)
        gram = np.zeros((len(centres) + 1,) * 2, np.float32, order="F")
        moments = np.zeros((len(gram), BINS), np.float32)
        for terms, verdicts, weights in blocks:
            roots = np.sqrt(weights)[:, None]
            rows = np.hstack([(terms - centres) * roots, roots])
            gram = scipy.linalg.blas.ssyrk(1, rows.T, 1, gram, overwrite_c=True)
            moments += rows.T @ (verdicts * roots)
        return cls(gram, moments)


def solve(templates: Templates, parts: Sequence[Sums]) -> TemplateGuide:
    gram, moments = (np.sum(sums, axis=0) for sums in zip(*parts, strict=True))
    centres = _centres(templates)
    ridge = np.append(np.where(centres, CUE_RIDGE, 1), 0) * RIDGE * gram.diagonal().mean() + 1
    gram[np.diag_indices_from(gram)] += ridge
    solution = scipy.linalg.cho_solve(scipy.linalg.cho_factor(gram, overwrite_a=True), moments)
    weights = Quantized.of(solution[:-1])
    # Rounding the weights must not move the verdict on the mean frame.
    mean = gram[:-1, -1] / gram[-1, -1]
    rounded = weights.steps * weights.scales
    return TemplateGuide(
        templates, weights, solution[-1] + mean @ solution[:-1] - (mean + centres) @ rounded
    )


def _centres(templates: Templates) -> Floats:
    size, count = templates.directions.steps.shape
    return np.repeat(np.array([0, BYTE_ZERO], np.float32), [count, size])
