"""PESQ, STOI, SI-SDR and SNR of an estimate against clean speech."""

import warnings
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pesq
import pystoi
import soxr
from numpy.typing import NDArray

from voxsieve.models.corpus import SAMPLE_RATE, resample
from voxsieve.models.pairs import Pair
from voxsieve.streaming.aligned import separate_whole
from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.model import Model

NARROW_BAND_RATE = 8_000
# The pesq package overruns a fixed table past 50 utterances, so long files are scored in parts.
PESQ_PART_SECONDS = 20
LARGEST_RATIO_DB = 100  # A perfect estimate would score infinity, which no mean survives.


class Scores(NamedTuple):
    pesq: float
    stoi: float
    si_sdr_db: float
    snr_db: float

    @classmethod
    def mean(cls, scores: Iterable[Scores]) -> Scores:
        return cls(*map(float, np.mean(list(scores), axis=0)))

    @property
    def merit(self) -> float:
        """One figure to rank models by. Each score is scaled to span about the same range."""
        return self.pesq + 10 * self.stoi + self.si_sdr_db / 20

    def __str__(self) -> str:
        return f"PESQ {self.pesq:.2f}  STOI {self.stoi:.3f}  SI-SDR {self.si_sdr_db:.1f} dB"


def score(pair: Pair, estimate: Floats) -> Scores:
    """Score an estimate of a pair's speech. PESQ is wide-band, except below 16 kHz."""
    clean, guess = pair.clean.astype(np.float64), estimate.astype(np.float64)
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)  # pystoi warns, and returns a made-up value.
        try:
            quality = _pesq(pair.clean, estimate, pair.sample_rate)
            intelligibility = float(pystoi.stoi(clean, guess, pair.sample_rate))
        except (RuntimeWarning, pesq.PesqError) as error:
            raise InputError(f"{pair.name} has too little speech to score.") from error
    snr_db = ratio_db(clean, guess - clean)
    clean, guess = clean - clean.mean(), guess - guess.mean()
    target = clean * (guess @ clean) / (clean @ clean)
    return Scores(quality, intelligibility, ratio_db(target, guess - target), snr_db)


def score_model(pair: Pair, model: Model, max_reduction_db: float | None = None) -> Scores:
    """Clean a pair's noisy side as `voxsieve.denoise` does, and score the result."""
    stream = model.stream(pair.sample_rate, max_reduction_db=max_reduction_db)
    return score(pair, separate_whole(stream, pair.noisy)[0])


def _pesq(clean: Floats, estimate: Floats, sample_rate: int) -> float:
    if sample_rate < SAMPLE_RATE:
        rate, mode = NARROW_BAND_RATE, "nb"
        clean, estimate = (soxr.resample(side, sample_rate, rate) for side in (clean, estimate))
    else:
        rate, mode = SAMPLE_RATE, "wb"
        clean, estimate = (resample(side, sample_rate) for side in (clean, estimate))
    count = -(-len(clean) // (PESQ_PART_SECONDS * rate))
    parts = zip(np.array_split(clean, count), np.array_split(estimate, count), strict=True)
    pause = np.mean(clean**2) / 100
    # PESQ is undefined for a silent estimate, which deserves the bottom of its scale.
    values = [
        pesq.pesq(rate, reference, part, mode) if part.any() else 1.0
        for reference, part in parts
        if np.mean(reference**2) > pause
    ]
    return float(np.mean(values))


def ratio_db(signal: NDArray[np.floating], error: NDArray[np.floating]) -> float:
    ratio = (signal @ signal + 1e-30) / (error @ error + 1e-30) if signal.any() else 1e-30
    return float(np.clip(10 * np.log10(ratio), -LARGEST_RATIO_DB, LARGEST_RATIO_DB))
