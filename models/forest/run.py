"""A whole training run: forecast it, read the audio, grow the layers, score and save."""

import math
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from voxsieve.models.forest.forecast import check_size, forecast
from voxsieve.models.forest.layers import export
from voxsieve.models.forest.scenes import join
from voxsieve.models.forest.settings import SAMPLE_RATE, Settings
from voxsieve.models.forest.trainer import Trainer
from voxsieve.models.material import Material, read_material
from voxsieve.models.runs import check_output, make_progress, save_model
from voxsieve.streaming.aligned import separate_whole
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.model import Model

SCORED_SAMPLES = 30 * SAMPLE_RATE
STEPS_PER_LINE = 100


class Recipe(NamedTuple):
    """The options of `voxsieve train forest` that do not shape the model."""

    speech: list[Path]
    noise: list[Path]
    hold_out: list[Path]
    output: Path
    threads: int
    seed: int
    overwrite: bool


def train(recipe: Recipe, settings: Settings) -> None:
    if recipe.threads < 1 or not 0 <= recipe.seed < 2**63:
        raise InputError("--threads must be above 0, and --seed 0 or more.")
    check_output(recipe.output, recipe.overwrite)
    plan = forecast(settings)
    check_size(plan.file_bytes)
    with make_progress() as progress, threadpool_limits(recipe.threads):
        say = progress.console.print
        material = read_material(
            recipe.speech, recipe.noise, [], recipe.hold_out, progress, noise_may_talk=True
        )
        say(material.summary)
        say(f"Training takes {plan}.")
        task = progress.add_task("Training", total=plan.seconds)
        grown, steps = [0] * settings.layers, count(1)

        def advance(kind: str, layer: int) -> None:
            progress.advance(task, plan.each_seconds[kind][layer])
            if kind == "step" and (step := next(steps)) % STEPS_PER_LINE == 0:
                say(f"guide: step {step} of {settings.network_steps}")
            if kind == "band":
                grown[layer] += 1
                say(f"layer {layer + 1}: band {grown[layer]} of {settings.bands}")

        first, second = join(material.speech, settings), join(material.noise, settings)
        layers = Trainer(first, second, settings, recipe.seed, recipe.threads, advance).train()
        check_size(sum(band.forest.ByteSize() for layer in layers for band in layer.bands))
        # The width of the level's window is in the features' name, and JSON has no infinity.
        chosen = {name: value for name, value in asdict(settings).items() if value != math.inf}
        record = {"audio": material.summary, "seed": recipe.seed, **chosen}
        model_file = export(layers, settings, record)
        snr_db = _held_out_snr_db(Model(model_file), material)
        save_model(recipe.output, model_file)
        say(f"SNR on a held-out 0 dB mixture: {snr_db:.1f} dB")
        say(f"saved {recipe.output} ({len(model_file) / 1e6:.1f} MB)")


def _held_out_snr_db(model: Model, material: Material) -> float:
    """Of either source: they are equally loud, and one's error is the other's."""
    sources = [join(own, Settings()) for own in (material.held_out_speech, material.held_out_noise)]
    length = min(max(map(len, sources)), SCORED_SAMPLES)
    first, second = (np.resize(source, length) for source in sources)
    scale = 0.5 / (np.abs(first).max() + np.abs(second).max() + 1)
    speech, _ = separate_whole(model.stream(SAMPLE_RATE), scale * (first + second))
    power = (np.mean(first**2) * np.mean(second**2)) ** 0.5
    return float(10 * np.log10((power + 1e-12) / (np.mean((speech / scale - first) ** 2) + 1e-12)))
