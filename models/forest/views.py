"""The planes of units that a layer starts from: the engine's features and the last layer's mask."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from voxsieve.models.forest.settings import BINS
from voxsieve.models.forest.wiring import Plane, Wiring
from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.spectra import ENVELOPE, LEVEL, SHAPE, envelope_edges

MASK_STEPS = 64
ENVELOPE_BINS = envelope_edges(BINS)[:-1]


class Views(NamedTuple):
    level: Plane
    shape: Plane
    envelope: Plane
    mask: Plane | None = None
    verdict: Plane | None = None  # The shape, positive for the first source and negative else.

    @classmethod
    def of_features(cls, graph: Wiring) -> Views:
        level, shape, envelope = (graph.pick("features", i, 2) for i in (LEVEL, SHAPE, ENVELOPE))
        bands = Plane(graph.pick(envelope, ENVELOPE_BINS), len(ENVELOPE_BINS))
        return cls(Plane(level, BINS), Plane(shape, BINS), bands)

    def with_mask(self, graph: Wiring, mask: str, late: int) -> Views:
        steps = graph.node("Round", graph.node("Mul", mask, graph.floats(MASK_STEPS)))
        verdict = self.wire_verdict(graph, mask, late)
        return self._replace(mask=Plane(steps, BINS, late), verdict=Plane(verdict, BINS, late))

    def wire_verdict(self, graph: Wiring, mask: str, late: int) -> str:
        side = graph.node("Sub", graph.node("Add", mask, mask), graph.floats(1))
        return graph.node("Round", graph.node("Mul", side, *graph.recall(self.shape, [late])))


class Advice(NamedTuple):
    """A guide's view of each unit."""

    verdict: str
    guess: str  # Rises with the first source's share.


class Guide(Protocol):
    """A feature beyond the paper's: what the whole frame says about each unit.

    A neighbourhood spans a few harmonics, which is too little to tell two like voices apart.
    """

    def wire(self, graph: Wiring, views: Views, late: int) -> Advice: ...


def probe(
    build: Callable[[Wiring, Views], str], mask_late: int | None
) -> Callable[[Floats, Floats], Floats]:
    """Run part of a layer on one scene's features and the mask of the layer before, if any."""
    graph = Wiring()
    views = Views.of_features(graph)
    if mask_late is not None:
        views = views.with_mask(graph, "mask", mask_late)
    run = graph.probe(build(graph, views), "features", "mask")
    return lambda features, mask: run(features[:, None], mask[:, None])[:, 0]
