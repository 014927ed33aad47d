"""Scores models before and after on many recordings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from voxsieve.models.corpus import Corpus, list_recordings, read_clips, read_mono, resample
from voxsieve.models.dnsmos import Opinion, dnsmos
from voxsieve.models.mixing import BLOCK_SAMPLES
from voxsieve.models.pairs import Pair, Unpaired, match_files, mix_pairs, read_pairs, read_unpaired
from voxsieve.models.scoring import Scores, score
from voxsieve.models.unit_scores import Tally, Truth, speech_and_mask
from voxsieve.streaming.aligned import separate_whole
from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.model import Model
from voxsieve.streaming.samples import to_floats

# Reads one file when called, so one bad file stops no other.
Case = Callable[[], Iterable[Pair | Unpaired]]

# The label and the decimals of each field of `Scores` and `Opinion`.
MEASURES = {
    "pesq": ("PESQ", 2),
    "stoi": ("STOI", 3),
    "si_sdr_db": ("SI-SDR (dB)", 1),
    "snr_db": ("SNR (dB)", 1),
    "overall": ("DNSMOS overall", 2),
    "speech": ("DNSMOS speech", 2),
    "background": ("DNSMOS background", 2),
}


class Result(NamedTuple):
    name: str
    before: Scores | Opinion
    after: Scores | Opinion
    units: dict[str, Tally]  # From the "audio", and from the "mask" where the model has one.


class Trial(NamedTuple):
    """One recording, with each model's output and result."""

    recording: Pair | Unpaired
    outputs: list[Floats]
    results: list[Result]


def recorded_cases(clean: Path, noisy: Path) -> list[Callable[[], list[Pair]]]:
    return [partial(read_pairs, name, *paths) for name, paths in match_files(clean, noisy).items()]


def unpaired_cases(noisy: Path) -> list[Case]:
    folder = noisy if noisy.is_dir() else noisy.parent
    files = list_recordings(noisy)
    return [partial(read_unpaired, file.relative_to(folder).as_posix(), file) for file in files]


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


def run_trials(
    case: Case, models: Sequence[Model], max_reduction_db: float | None, criterion_db: float = 0
) -> Iterator[Trial]:
    for recording in case():
        try:
            if isinstance(recording, Pair):
                to_floats(recording.clean[:, None])
            run = speech_and_mask if isinstance(recording, Pair) else _speech_alone
            runs = [
                run(m, recording.noisy, recording.sample_rate, max_reduction_db) for m in models
            ]
        except InputError as error:
            raise InputError(f"{recording.name}: {error}") from error
        outputs = [output for output, _ in runs]
        before = _score(recording, recording.noisy)
        afters = [_score(recording, output) for output in outputs]
        units = _judge_units(recording, runs, criterion_db)
        results = [Result(recording.name, before, *own) for own in zip(afters, units, strict=True)]
        yield Trial(recording, outputs, results)


def _speech_alone(
    model: Model, samples: Floats, sample_rate: int, max_reduction_db: float | None
) -> tuple[Floats, None]:
    stream = model.stream(sample_rate, max_reduction_db=max_reduction_db)
    return separate_whole(stream, samples)[0], None


def _score(recording: Pair | Unpaired, estimate: Floats) -> Scores | Opinion:
    if isinstance(recording, Pair):
        return score(recording, estimate)
    return dnsmos(estimate, recording.sample_rate)


def _judge_units(
    pair: Pair | Unpaired, runs: Sequence[tuple[Floats, Floats | None]], criterion_db: float
) -> list[dict[str, Tally]]:
    if isinstance(pair, Unpaired):
        return [{} for _ in runs]
    speech, mixture = (resample(side, pair.sample_rate) for side in (pair.clean, pair.noisy))
    truth, judged = Truth(speech, mixture, criterion_db), []
    for output, mask in runs:
        tallies = {"audio": truth.judge_audio(resample(output, pair.sample_rate))}
        if mask is not None:
            tallies["mask"] = truth.judge_mask(mask)
        judged.append(tallies)
    return judged


def summarize(results: Sequence[Result]) -> Result:
    kind = type(results[0].before)
    sides = np.mean([(result.before, result.after) for result in results], axis=0).tolist()
    units = {way: Tally.total(result.units[way] for result in results) for way in results[0].units}
    return Result("mean", kind(*sides[0]), kind(*sides[1]), units)
