"""A whole training run: read the audio, learn, validate, save, and resume after a kill."""

import math
import pickle
import time
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from rich.progress import Progress

from voxsieve.models.bundled import load, locate
from voxsieve.models.corpus import list_recordings
from voxsieve.models.material import Material, read_material
from voxsieve.models.recurrent.bands import LARGE, BandNetwork, build
from voxsieve.models.recurrent.graph import export, rebuild
from voxsieve.models.recurrent.lessons import Lessons, Refresher
from voxsieve.models.recurrent.network import DEPTH, SPEC, WIDTH, Network
from voxsieve.models.recurrent.trainer import Trainer
from voxsieve.models.runs import check_output, make_progress, save_model
from voxsieve.models.scoring import Scores
from voxsieve.models.validation import Validation
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.media.atomic import replacing
from voxsieve.streaming.model import Model

LEARNING_RATE = 4e-3
FINE_TUNING_RATE = 1.5e-3
CHECKPOINT_SECONDS = 30
VALIDATIONS = 10
VALIDATION_SECONDS = (60, 600)  # The least and the most time between two.


class Recipe(NamedTuple):
    """The options of `voxsieve train recurrent`."""

    speech: list[Path]
    noise: list[Path]
    rooms: list[Path]
    hold_out: list[Path]
    output: Path
    minutes: float
    start: str | None
    rehearse: bool
    large: bool
    threads: int
    seed: int
    overwrite: bool

    @property
    def checkpoint(self) -> Path:
        return self.output.with_name(f"{self.output.name}.checkpoint")

    @property
    def audio_digest(self) -> int:
        """Changes with the names or sizes of the recordings, and not with their folder's place."""
        files = [file for path in self.speech + self.noise for file in list_recordings(path)]
        return zlib.crc32(ascii([(file.name, file.stat().st_size) for file in files]).encode())


@dataclass
class Standing:
    """Where a run began, and how far it has come."""

    start: str | None
    seconds: float = 0
    validated_at_seconds: float = 0
    audio_digest: int | None = None


def train(recipe: Recipe) -> None:
    """Train until the run has had `recipe.minutes` in all, keeping the best model in the output."""
    _check(recipe)
    torch.set_num_threads(recipe.threads)
    trainer, standing = _resume(recipe) if recipe.checkpoint.exists() else _begin(recipe)
    total, digest = 60 * recipe.minutes, recipe.audio_digest
    if standing.audio_digest not in (None, digest):
        if recipe.overwrite:
            trainer, standing = _begin(recipe)
        elif standing.seconds >= total:
            raise InputError(
                f"{recipe.output} was trained on other audio. Add --overwrite to start afresh, or "
                "raise --minutes to go on with this audio."
            )
    standing.audio_digest = digest
    progress = make_progress()
    console = progress.console
    if not recipe.output.exists():
        standing.validated_at_seconds = 0  # So that it is written again.
    if standing.validated_at_seconds >= total:
        console.print(
            f"{recipe.output} has had its {recipe.minutes:g} minutes. Raise --minutes to go on, or "
            f"delete {recipe.checkpoint} to start afresh."
        )
        return
    with progress:
        material = read_material(
            recipe.speech, recipe.noise, recipe.rooms, recipe.hold_out, progress
        )
        console.print(material.summary)
        if standing.seconds:
            console.print(f"Resuming {recipe.checkpoint} at {standing.seconds / 60:.1f} minutes.")
        _Run(recipe, trainer, standing, material, progress).finish()


class _Run:
    def __init__(
        self,
        recipe: Recipe,
        trainer: Trainer,
        standing: Standing,
        material: Material,
        progress: Progress,
    ) -> None:
        self._recipe, self._trainer, self._standing = recipe, trainer, standing
        self._progress, self._audio = progress, material.summary
        self._validation = Validation(
            material.held_out_speech, material.held_out_noise, recipe.minutes
        )
        progress.console.print(f"unprocessed: {self._validation.unprocessed}")
        self._best: Scores | None = None
        self._before = self._validation.score(load(recipe.start)) if recipe.start else None
        if self._before:
            progress.console.print(f"{recipe.start}: {self._before}")
        if standing.validated_at_seconds and recipe.output.exists():
            # Scored again, since the audio to validate on may have changed.
            self._best = self._validation.score(load(recipe.output))
        random = np.random.default_rng([recipe.seed, trainer.steps])  # New scenes after resuming.
        self._lessons: Lessons | Refresher
        if recipe.start and recipe.rehearse:
            original = _rebuild(recipe.start, isinstance(trainer.network, BandNetwork))
            self._lessons = Refresher(material, original, random)
        else:
            self._lessons = Lessons(material, trainer.network, random)
        self._calibration = torch.cat([self._lessons.draw()[0].features for _ in range(2)], 1)

    def finish(self) -> None:
        standing, total = self._standing, 60 * self._recipe.minutes
        interval = float(np.clip(total / VALIDATIONS, *VALIDATION_SECONDS))
        task = self._progress.add_task("Training", total=total, completed=int(standing.seconds))
        saved_at, loss = standing.seconds, math.nan
        self._save()
        while standing.validated_at_seconds < total:
            # Processor time, so that a pause or a busy machine takes nothing from the run.
            began = time.thread_time()
            latest = self._trainer.step(
                *self._lessons.draw(), self._lessons.weights, min(standing.seconds / total, 1)
            )
            standing.seconds += time.thread_time() - began
            loss = loss + (latest - loss) / 50 if math.isfinite(loss) else latest
            description = f"Training, loss {loss:.2f}"
            self._progress.update(task, completed=standing.seconds, description=description)
            due = standing.seconds >= min(standing.validated_at_seconds + interval, total)
            if due:
                self._validate(loss)
            if due or standing.seconds >= saved_at + CHECKPOINT_SECONDS:
                self._save()
                saved_at = standing.seconds
        if self._before and self._best:
            console = self._progress.console
            console.print(f"On held-out audio\n  before: {self._before}\n  after:  {self._best}")
            if self._best.merit <= self._before.merit:
                console.print(
                    f"note: this is no better than {self._recipe.start}. Keep using that."
                )

    def _validate(self, loss: float) -> None:
        """Score the exported model, as users will run it, and keep it if it is the best so far."""
        standing, network = self._standing, self._trainer.average
        history = {
            "audio": self._audio,
            "minutes": round(standing.seconds / 60, 1),
            "steps": self._trainer.steps,
            "seed": self._recipe.seed,
            "from": standing.start and Path(standing.start).name,
        }
        model_file = export(network, self._calibration, history)
        scores = self._validation.score(Model(model_file))
        standing.validated_at_seconds = standing.seconds
        note = ""
        if self._best is None or scores.merit > self._best.merit:
            self._best, note = scores, f"  saved {self._recipe.output}"
            save_model(self._recipe.output, model_file)
        self._progress.console.print(
            f"{standing.seconds / 60:7.1f} min: {scores}  loss {loss:.3f}{note}"
        )

    def _save(self) -> None:
        saved = {
            "size": self._trainer.network.sizes,
            "trainer": self._trainer.state_dict(),
            "standing": asdict(self._standing),
        }
        with replacing(self._recipe.checkpoint) as temporary, temporary.open("wb") as file:
            torch.save(saved, file)


def _check(recipe: Recipe) -> None:
    if not 0 < recipe.minutes < math.inf or recipe.threads < 1 or not 0 <= recipe.seed < 2**63:
        raise InputError("--minutes and --threads must be above 0, and --seed 0 or more.")
    if recipe.start and locate(recipe.start).resolve() == recipe.output.resolve():
        raise InputError(f"{recipe.output} is the model to start from. Name another output.")
    check_output(recipe.output, recipe.overwrite or recipe.checkpoint.exists())


def _begin(recipe: Recipe) -> tuple[Trainer, Standing]:
    torch.manual_seed(recipe.seed)
    if recipe.start is None:
        network = build(*LARGE) if recipe.large else Network(WIDTH, DEPTH)
        return Trainer(network, LEARNING_RATE), Standing(None)
    return Trainer(_rebuild(recipe.start, recipe.large), FINE_TUNING_RATE), Standing(recipe.start)


def _rebuild(model: str, large: bool) -> Network:
    if load(model).spec.family != SPEC.family:
        raise InputError(f"{model} is not a {SPEC.family} model.")
    network = rebuild(locate(model).read_bytes())
    grows = large and not isinstance(network, BandNetwork)
    return BandNetwork.around(network) if grows else network


def _resume(recipe: Recipe) -> tuple[Trainer, Standing]:
    try:
        saved = torch.load(recipe.checkpoint, weights_only=True)
        trainer = Trainer(build(*saved["size"]), LEARNING_RATE)
        trainer.load_state_dict(saved["trainer"])
        standing = Standing(**saved["standing"])
    except (
        EOFError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
        pickle.PickleError,
    ) as error:
        raise InputError(
            f"cannot resume from {recipe.checkpoint}: it is damaged, or from another release. "
            "Delete it to start afresh."
        ) from error
    if standing.start != recipe.start:
        raise InputError(
            f"{recipe.checkpoint} is of a run that started from {standing.start or 'nothing'}. "
            "Give the same --from to resume it, or delete it to start afresh."
        )
    if recipe.large and not isinstance(trainer.network, BandNetwork):
        raise InputError(
            f"{recipe.checkpoint} is of a run without --large. Delete it to start afresh."
        )
    return trainer, standing
