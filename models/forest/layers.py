"""Trained layers, and the model file that chains them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import onnx

from voxsieve.models.forest.layout import Layout
from voxsieve.models.forest.presence import wire_probability
from voxsieve.models.forest.projections import Projections
from voxsieve.models.forest.settings import BINS, Settings
from voxsieve.models.forest.views import MASK_STEPS, Guide, Views
from voxsieve.models.forest.wiring import Wiring
from voxsieve.streaming.spectra import Spectra

CONTRAST = 1.1  # A mean of many trees never quite reaches 0 or 1, where the true mask often is.


class Band(NamedTuple):
    projections: Projections
    forest: onnx.ModelProto


@dataclass(frozen=True)
class Layer:
    layout: Layout
    guide: Guide | None
    bands: list[Band]

    def wire_votes(self, graph: Wiring, sheet: str) -> str:
        """From the layer's sheet to the mean vote of the trees on each bin."""
        layout, votes = self.layout, []
        flat = graph.node("Flatten", sheet, axis=-1)
        each_frame = graph.join(graph.node("Shape", flat, end=1), graph.constant([1]))
        for units, band in zip(layout.bands, self.bands, strict=True):
            columns = layout.columns(units)
            # Gather would do, but it calls memcpy for each value.
            places = graph.constant(columns.ravel().astype(np.int32))
            cells = graph.node(
                "GatherElements", flat, graph.node("Expand", places, each_frame), axis=1
            )
            rows = graph.reshape(cells, -1, columns.shape[1])
            (own,) = graph.include(band.forest, band.projections.wire(graph, rows))
            if layout.start is not None:
                start = graph.slice(rows, layout.start, layout.start + 1)
                own = graph.node("Add", own, graph.node("Div", start, graph.floats(MASK_STEPS)))
            votes.append(graph.reshape(own, -1, len(columns)))
        shape = graph.join(graph.node("Shape", sheet, end=-1), graph.constant([BINS]))
        return graph.node("Reshape", graph.pick(graph.join(*votes), layout.voters), shape)


def wire_mask(graph: Wiring, votes: str, kind: str) -> str:
    if kind == "binary":
        return graph.cast(graph.node("Greater", votes, graph.floats(0.5)))
    firmer = graph.node("Mul", votes, graph.floats(CONTRAST))
    centred = graph.node("Sub", firmer, graph.floats((CONTRAST - 1) / 2))
    return graph.node("Clip", centred, graph.floats(0), graph.floats(1))


def export(layers: Sequence[Layer], settings: Settings, training: dict[str, Any]) -> bytes:
    """The model file. The first few layers of a model are a model too."""
    graph = Wiring()
    views = Views.of_features(graph)
    for layer in layers:
        late = layer.layout.late
        votes = layer.wire_votes(graph, layer.layout.wire_sheet(graph, views, layer.guide))
        if layer is not layers[-1]:
            views = views.with_mask(graph, wire_mask(graph, votes, settings.labels), late)
    mask = graph.node("Identity", wire_mask(graph, votes, settings.mask), output="mask")
    wire_probability(graph, mask, views.level, late)
    graph.close_state()
    spec = replace(settings.spec, look_ahead_frames=late, training=training)
    return graph.model_file(spec, Spectra.count, BINS, graph.state_size)
