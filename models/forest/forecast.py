"""Estimates a run's time and its file's size from the settings alone."""

import math
from typing import NamedTuple

from voxsieve.models.forest import network
from voxsieve.models.forest.layout import Layout
from voxsieve.models.forest.scenes import SCENE_FRAMES, SCENES_PER_MINUTE
from voxsieve.models.forest.settings import BINS, Settings
from voxsieve.models.forest.template_fitting import GUIDE_FRAME_STEP, GUIDE_MINUTES, LATER_TEMPLATES
from voxsieve.streaming.errors import InputError

MAX_FILE_BYTES = 2**31 - 1  # ONNX's limit.

# Fitted to runs on one core of an AMD EPYC.
NODE_BYTES = 26
PURE_LEAF_SAMPLES = 8  # On binary labels a leaf also ends where its units agree.
INDEX_BYTES, BAND_BYTES = 8, 100_000
CUE_SIZE = 700
SCENE_SECONDS = 0.015
GRAM_SECONDS = 1.5e-11  # For each product.
VISIT_SECONDS = 1e-7  # For one unit in one tree.
SPLIT_SECONDS = {"random": 6e-9, "best": 6e-8}  # For one feature of one unit at one depth.
NODE_SECONDS = 1e-5  # In skl2onnx.
BAND_SECONDS = 0.2
STEP_SECONDS = 0.03  # For each block and head of the network.


class Forecast(NamedTuple):
    each_seconds: dict[str, list[float]]  # For one "step", "scene" or "band", in each layer.
    seconds: float
    file_bytes: float

    def __str__(self) -> str:
        minutes = math.ceil(self.seconds / 60)
        time = f"{minutes} min" if minutes < 120 else f"{minutes / 60:.0f} h"
        return f"about {time} on one core, for a file of about {self.file_bytes / 1e6:,.0f} MB"


def forecast(settings: Settings) -> Forecast:
    scene_seconds, band_seconds = [], []
    file_bytes = masking = 0.0
    blocks = [len(network.FIRST_LAGS + network.LATER_LAGS * own) for own in range(settings.layers)]
    step_seconds = STEP_SECONDS * (blocks[-1] + settings.layers)
    seconds = settings.network_steps * step_seconds
    if settings.network_steps:
        file_bytes += sum(2 * (count + 1) * network.WIDTH**2 for count in blocks)
    stored = settings.templates > 0
    for index in range(settings.layers):
        layout, later, samples = Layout(settings, index), index > 0, settings.samples_in(index)
        least = PURE_LEAF_SAMPLES if settings.labels == "binary" else 1
        leaves = max(samples / (1.5 * max(settings.leaf_samples, least)), 1)
        nodes = 2 * leaves * settings.trees
        splits = settings.trees * samples * math.log2(2 * leaves) * settings.split_features
        band_seconds.append(
            BAND_SECONDS + splits * SPLIT_SECONDS[settings.splits] + nodes * NODE_SECONDS
        )
        terms = stored * (settings.templates * (LATER_TEMPLATES if later else 1) + CUE_SIZE)
        guiding = stored * GUIDE_MINUTES[later]
        gram = SCENE_FRAMES / GUIDE_FRAME_STEP[later] * terms**2 * GRAM_SECONDS
        scene_seconds.append(SCENE_SECONDS + masking + gram * guiding / (1 + guiding))
        scenes = settings.mixture_minutes * SCENES_PER_MINUTE * (1 + guiding)
        seconds += scenes * scene_seconds[-1] + settings.bands * band_seconds[-1]
        masking += SCENE_FRAMES * len(layout.bins) * (settings.trees + 15) * VISIT_SECONDS
        file_bytes += settings.bands * (BAND_BYTES + nodes * NODE_BYTES)
        file_bytes += terms * (CUE_SIZE + BINS) + len(layout.bins) * len(layout.cells) * INDEX_BYTES
    each = {"step": [step_seconds], "scene": scene_seconds, "band": band_seconds}
    return Forecast(each, seconds, file_bytes)


def check_size(file_bytes: float) -> None:
    if file_bytes > MAX_FILE_BYTES:
        raise InputError(
            f"this model would take about {file_bytes / 2**30:.1f} GiB, and an ONNX file holds 2. "
            "Lower --bands, --trees or --samples, or raise --leaf-samples."
        )
