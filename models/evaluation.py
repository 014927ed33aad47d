"""Scores a model before and after on many recordings, and reports the result."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rich.table import Table

from voxsieve.models.corpus import Corpus, list_recordings, read_clips, read_mono, resample
from voxsieve.models.mixing import BLOCK_SAMPLES
from voxsieve.models.pairs import Pair, match_files, mix_pairs, read_pairs
from voxsieve.models.scoring import Scores, score
from voxsieve.models.unit_scores import Tally, Truth, own_mask
from voxsieve.streaming.aligned import separate_whole
from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.model import Model
from voxsieve.streaming.samples import to_floats

Case = Callable[[], Iterable[Pair]]  # Reads one file when called, so one bad file stops no other.

ROWS = [("PESQ", 2), ("STOI", 3), ("SI-SDR (dB)", 1), ("SNR (dB)", 1)]
UNIT_ROWS = {
    **{
        f"{prefix}{key}": f"{name}{part} (%)"
        for prefix, part in [("", ""), ("voiced_", ", voiced"), ("unvoiced_", ", unvoiced")]
        for key, name in [("hit", "HIT"), ("fa", "FA"), ("hit_minus_fa", "HIT-FA")]
    },
    "accuracy": "Accuracy (%)",
    "ideal_mask_snr_db": "Ideal-mask SNR (dB)",
}


class Result(NamedTuple):
    name: str
    before: Scores
    after: Scores
    units: dict[str, Tally]  # From the "audio", and from the "mask" where the model has one.


def recorded_cases(clean: Path, noisy: Path) -> list[Case]:
    return [partial(read_pairs, name, *paths) for name, paths in match_files(clean, noisy).items()]


def mixed_cases(speech: Path, noise: Path, snrs_db: Sequence[float], seed: int) -> list[Case]:
    files = list_recordings(speech)
    clips = read_clips(list_recordings(noise))
    if not clips:
        raise InputError(f"{noise} is silent.")
    noises, random = Corpus.of([clips]), np.random.default_rng(seed)

    def mix(file: Path) -> Iterable[Pair]:
        sentence = read_mono(file)
        if len(sentence) < BLOCK_SAMPLES or not sentence.any():
            raise InputError(f"{file} has too little speech to score.")
        return mix_pairs([(file.name, sentence)], noises, snrs_db, random)

    return [partial(mix, file) for file in files]


def evaluate(
    case: Case, model: Model, max_reduction_db: float | None, criterion_db: float = 0
) -> list[Result]:
    results = []
    for pair in case():
        try:
            to_floats(np.stack([pair.clean, pair.noisy], axis=1))
        except InputError as error:
            raise InputError(f"{pair.name}: {error}") from error
        stream = model.stream(pair.sample_rate, max_reduction_db=max_reduction_db)
        estimate = separate_whole(stream, pair.noisy)[0]
        before, after = score(pair, pair.noisy), score(pair, estimate)
        units = _judge_units(pair, estimate, model, criterion_db)
        results.append(Result(pair.name, before, after, units))
    return results


def _judge_units(
    pair: Pair, estimate: Floats, model: Model, criterion_db: float
) -> dict[str, Tally]:
    sides = (pair.clean, pair.noisy, estimate)
    speech, mixture, estimate = (resample(side, pair.sample_rate) for side in sides)
    truth, mask = Truth(speech, mixture, criterion_db), own_mask(model, mixture)
    tallies = {"audio": truth.judge_audio(estimate)}
    return tallies if mask is None else tallies | {"mask": truth.judge_mask(mask)}


def summarize(results: Sequence[Result]) -> Result:
    before = Scores.mean(result.before for result in results)
    after = Scores.mean(result.after for result in results)
    units = {way: Tally.total(result.units[way] for result in results) for way in results[0].units}
    return Result("mean", before, after, units)


def as_table(results: Sequence[Result]) -> Table:
    mean = summarize(results)
    table = Table(f"Mean of {len(results)}", box=None)
    for heading in ("Before", "After", "Change"):
        table.add_column(heading, justify="right")
    for (name, digits), before, after in zip(ROWS, mean.before, mean.after, strict=True):
        table.add_row(
            name, f"{before:.{digits}f}", f"{after:.{digits}f}", f"{after - before:+.{digits}f}"
        )
    return table


def as_unit_table(results: Sequence[Result]) -> Table:
    columns = {way: tally.scores() for way, tally in summarize(results).units.items()}
    table = Table("Units", box=None)
    for way in columns:
        table.add_column(f"From the {way}", justify="right")
    for key, name in UNIT_ROWS.items():
        values = [column[key] for column in columns.values()]
        table.add_row(name, *("none" if math.isnan(value) else f"{value:.1f}" for value in values))
    return table


def as_json(results: Sequence[Result]) -> dict[str, Any]:
    def both(result: Result) -> dict[str, Any]:
        units = {
            way: {key: None if math.isnan(value) else value for key, value in own.scores().items()}
            for way, own in result.units.items()
        }
        return {"before": result.before._asdict(), "after": result.after._asdict(), "units": units}

    files = [{"name": result.name, **both(result)} for result in results]
    return {"count": len(results), **both(summarize(results)), "files": files}
