"""Scores a model before and after on many recordings, and reports the result."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rich.table import Table

from voxsieve.models.corpus import Corpus, list_recordings, read_clips, read_mono
from voxsieve.models.mixing import BLOCK_SAMPLES
from voxsieve.models.pairs import Pair, match_files, mix_pairs, read_pairs
from voxsieve.models.scoring import Scores, score, score_model
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.model import Model
from voxsieve.streaming.samples import to_floats

Case = Callable[[], Iterable[Pair]]  # Reads one file when called, so one bad file stops no other.

ROWS = [("PESQ", 2), ("STOI", 3), ("SI-SDR (dB)", 1), ("SNR (dB)", 1)]


class Result(NamedTuple):
    name: str
    before: Scores
    after: Scores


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


def evaluate(case: Case, model: Model, max_reduction_db: float | None) -> list[Result]:
    results = []
    for pair in case():
        try:
            to_floats(np.stack([pair.clean, pair.noisy], axis=1))
        except InputError as error:
            raise InputError(f"{pair.name}: {error}") from error
        after = score_model(pair, model, max_reduction_db)
        results.append(Result(pair.name, score(pair, pair.noisy), after))
    return results


def summarize(results: Sequence[Result]) -> Result:
    before = Scores.mean(result.before for result in results)
    return Result("mean", before, Scores.mean(result.after for result in results))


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


def as_json(results: Sequence[Result]) -> dict[str, Any]:
    def both(result: Result) -> dict[str, Any]:
        return {"before": result.before._asdict(), "after": result.after._asdict()}

    files = [{"name": result.name, **both(result)} for result in results]
    return {"count": len(results), **both(summarize(results)), "files": files}
