"""A feature beyond the paper's: a spectrum's strongest pitch, and each unit's place in its comb."""

import numpy as np

from voxsieve.models.forest.settings import BINS, SAMPLE_RATE, WINDOW_SAMPLES
from voxsieve.models.forest.wiring import Wiring
from voxsieve.models.graph import WEIGHT_STEPS

PITCHES_HZ = np.geomspace(70, 400, 144)
HEARD_BINS = 160
KNEE_HZ = 400  # Higher harmonics count for less, or a pitch would tie with its octave below.


def wire_pitch(graph: Wiring, shape: str) -> tuple[str, str]:
    """Returns the comb at every bin, and the pitch's number and strength."""
    hz = np.arange(BINS) * SAMPLE_RATE / WINDOW_SAMPLES
    harmonics = hz / PITCHES_HZ[:, None]
    combs = np.cos(2 * np.pi * harmonics) * np.clip(4 * harmonics - 2, 0, 1)
    combs = np.round(WEIGHT_STEPS * combs / np.sqrt(1 + hz / KNEE_HZ))
    heard = graph.slice(shape, 0, HEARD_BINS)
    strengths = graph.node("MatMul", heard, graph.floats(combs[:, :HEARD_BINS].T))
    best = graph.node("ArgMax", strengths, axis=-1)
    comb = graph.node("Gather", graph.constant(combs.astype(np.int8)), best)
    summary = graph.join(graph.cast(best), graph.reduce("ReduceMax", strengths))
    return graph.reshape(graph.cast(comb), 0, 0, BINS), summary
