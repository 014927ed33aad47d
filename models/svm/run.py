"""A whole training run: read, mix, choose features, fit, calibrate, save and score."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from rich.progress import Progress

from voxsieve.models.material import Material, read_material
from voxsieve.models.runs import check_output, make_progress, save_model
from voxsieve.models.svm.calibration import calibrate
from voxsieve.models.svm.examples import Table, draw_examples, tabulate
from voxsieve.models.svm.graph import export
from voxsieve.models.svm.machines import fit_machines
from voxsieve.models.svm.method import Method
from voxsieve.models.unit_scores import Tally, Truth
from voxsieve.streaming.aligned import separate_whole
from voxsieve.streaming.auditory.features import AuditoryFeatures, parse_features
from voxsieve.streaming.auditory.gammatone import CHANNELS, HOP, SAMPLE_RATE
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.model import Model
from voxsieve.streaming.spec import Spec

CANDIDATES = "ams+d,plp+d,rasta-plp+d,gfcc+d,mfcc+d,pitch+dd,context,harmonics"
FRAMES_PER_MINUTE = 60 * SAMPLE_RATE // HOP
SELECTION_FRAMES, SCORING_FRAMES = 12_000, 3_000
SELECTION_CHANNELS = slice(1, None, 2)  # Neighbours overlap so far that they choose alike.
CALIBRATION_SHARE = 0.1
FEWEST_UNITS = 50
POOR_SCORE = 30
MAX_REDUCTION_DB = 20  # Any deeper, and the speech that the SVMs miss leaves audible holes.


def train(
    speech: list[Path],
    noise: list[Path],
    hold_out: list[Path],
    output: Path,
    overwrite: bool,
    method: Method,
    seed: int,
) -> None:
    check_output(output, overwrite)
    method.check()
    if method.features != "auto":
        parse_features(method.features)
    if seed < 0:
        raise InputError("--seed must be 0 or more.")
    with make_progress() as progress:
        material = read_material(speech, noise, [], hold_out, progress)
        progress.console.print(material.summary)
        run = _Run(material, method, seed, progress)
        model_file = run.learn()
        save_model(output, model_file)
        progress.console.print(f"Saved {output}, {len(model_file) / 1e6:.1f} MB.")
        run.report(Model(model_file))


class _Run:
    def __init__(self, material: Material, method: Method, seed: int, progress: Progress) -> None:
        self._material, self._method, self._progress = material, method, progress
        self._seed, self._random = seed, np.random.default_rng(seed)
        self._frames = round(method.audio_minutes * FRAMES_PER_MINUTE)

    def learn(self) -> bytes:
        names = self._choose() if self._method.features == "auto" else self._method.features
        features = AuditoryFeatures(CHANNELS, names)
        table = self._tabulate(features, self._frames)
        spare = int(table.labels.shape[1] * CALIBRATION_SHARE)
        advance = self._stage("Tuning and fitting the SVMs", 2 * CHANNELS)
        machines = fit_machines(table.rows(slice(-spare)), self._method, advance)
        calibration = calibrate(machines, table.rows(slice(-spare, None)))
        spec = Spec(
            family="svm",
            filterbank="gammatone",
            features=f"auditory:{','.join(map(str, features.sets))}",
            sample_rate=SAMPLE_RATE,
            hop_samples=HOP,
            window_samples=2 * HOP,
            look_ahead_frames=self._method.look_ahead_frames,
            max_reduction_db=MAX_REDUCTION_DB if self._method.mask == "soft" else np.inf,
            training={
                "audio": self._material.summary,
                "seed": self._seed,
                **self._method._asdict(),
            },
        )
        return export(machines, calibration, self._method, spec)

    def report(self, model: Model) -> None:
        """Score the exported model, as users will run it, on audio that it has not heard."""
        sources = self._material.held_out_speech, self._material.held_out_noise
        plain, frames = Method(snr_db=(0,), variety=0), min(SCORING_FRAMES, self._frames)
        tallies = []
        for example in draw_examples(*sources, plain, self._random, frames):
            speech, mixture = (side / (abs(example.mixture).max() + 1) for side in example)
            estimate = separate_whole(model.stream(SAMPLE_RATE), mixture)[0]
            tallies.append(Truth(speech, mixture, self._method.criterion_db).judge_audio(estimate))
        scores = Tally.total(tallies).scores()
        self._progress.console.print(
            f"On the held-out audio at 0 dB: HIT {scores['hit']:.0f}%, FA {scores['fa']:.0f}%, "
            f"HIT-FA {scores['hit_minus_fa']:.0f}%."
        )
        if not scores["hit_minus_fa"] >= POOR_SCORE:
            self._progress.console.print(
                "note: that is poor. Check that --speech is clean speech and --noise has none."
            )

    def _choose(self) -> str:
        from voxsieve.models.svm.selection import PENALTIES, sweep  # skglm is slow to import.

        features = AuditoryFeatures(CHANNELS, CANDIDATES)
        table = self._tabulate(features, min(SELECTION_FRAMES, self._frames))
        sizes = [own.size for own in features.sets]
        table = Table(table.features[SELECTION_CHANNELS], table.labels[SELECTION_CHANNELS])
        swept = sweep(table, sizes, self._stage("Sweeping the group Lasso", len(table.labels)))
        row = swept.best_row
        names = ",".join(str(features.sets[index]) for index in np.flatnonzero(swept.chosen(row)))
        self._progress.console.print(
            f"Chose --features {names}, at a penalty of {PENALTIES[row]:.2f} and a "
            f"cross-validated accuracy of {swept.accuracies[row]:.1%}."
        )
        return names

    def _tabulate(self, features: AuditoryFeatures, frames: int) -> Table:
        sources = self._material.speech, self._material.noise
        examples = draw_examples(*sources, self._method, self._random, frames)
        advance = self._stage(f"Measuring {features.count} features of each unit", frames)
        table = tabulate(examples, features, self._method, frames, advance)
        if table.labels.shape[1] < FEWEST_UNITS:
            raise InputError(
                "too few frames have any features: the recordings are nearly all silence, or "
                "have no pitch for `pitch` to describe."
            )
        return table

    def _stage(self, name: str, total: int) -> Callable[..., None]:
        if self._progress.disable:
            self._progress.console.print(f"{name}.")
        return partial(self._progress.advance, self._progress.add_task(name, total=total))
