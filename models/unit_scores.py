"""How well a model labels gammatone units, against the ideal binary mask."""

import copy
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from voxsieve.models import units
from voxsieve.models.corpus import resample
from voxsieve.models.scoring import ratio_db
from voxsieve.models.units import Labels
from voxsieve.streaming.aligned import separate_whole
from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.auditory.gammatone import HOP, SAMPLE_RATE
from voxsieve.streaming.classifier import Classifier
from voxsieve.streaming.model import Model
from voxsieve.streaming.stream import Stream


@dataclass(frozen=True)
class Tally:
    """Counts of units, and each recording's SNR against its ideal-mask resynthesis."""

    counts: NDArray[np.int64]  # Indexed by: in a voiced frame, speech in truth, kept.
    snrs_db: tuple[float, ...]

    @classmethod
    def total(cls, tallies: Iterable[Tally]) -> Tally:
        every = list(tallies)
        snrs_db = tuple(snr_db for tally in every for snr_db in tally.snrs_db)
        return cls(np.sum([tally.counts for tally in every], axis=0), snrs_db)

    def scores(self) -> dict[str, float]:
        """Percentages, and the SNR. A rate of no units is NaN."""
        scores: dict[str, float] = {}
        overall, (unvoiced, voiced) = self.counts.sum(axis=0), self.counts
        for prefix, counts in {"": overall, "voiced_": voiced, "unvoiced_": unvoiced}.items():
            fa, hit = (100 * row[1] / row.sum() if row.any() else math.nan for row in counts)
            scores |= {f"{prefix}hit": hit, f"{prefix}fa": fa, f"{prefix}hit_minus_fa": hit - fa}
        scores["accuracy"] = 100 * overall.trace() / overall.sum()
        scores["ideal_mask_snr_db"] = np.mean(self.snrs_db)
        return {name: float(value) for name, value in scores.items()}


class Truth:
    """A 16 kHz mixture whose speech is known.

    Args:
        voiced: For each frame. By default, where the pitch tracker finds pitch in the speech.
    """

    def __init__(
        self, speech: Floats, mixture: Floats, criterion_db: float = 0, voiced: Labels | None = None
    ) -> None:
        self.mixture = mixture
        self.ideal = units.ideal_mask(speech, mixture - speech, criterion_db)
        self._voiced = units.tracked_periods(speech) > 0 if voiced is None else voiced
        self._best = units.resynthesize(mixture, self.ideal)

    def judge_audio(self, estimate: Floats) -> Tally:
        """For any model: a unit is kept if the estimate has more energy there than the rest."""
        return self._tally(units.ideal_mask(estimate, self.mixture - estimate), estimate)

    def judge_mask(self, mask: Floats | Labels) -> Tally:
        """A unit is kept if its mask is above a half. The SNR is that of these decisions."""
        kept = mask > 0.5
        return self._tally(kept, units.resynthesize(self.mixture, kept))

    def _tally(self, kept: Labels, estimate: Floats) -> Tally:
        cells = 4 * self._voiced[:, None] + 2 * self.ideal + kept
        snr_db = ratio_db(self._best, estimate - self._best)
        return Tally(np.bincount(cells.ravel(), minlength=8).reshape(2, 2, 2), (snr_db,))


def speech_and_mask(
    model: Model, samples: Floats, sample_rate: int, max_reduction_db: float | None
) -> tuple[Floats, Floats | None]:
    """A model's output, and its `(frames, channels)` mask at 16 kHz if that is of these units."""
    stream = model.stream(sample_rate, max_reduction_db=max_reduction_db)
    if model.spec.filterbank != "gammatone":
        return separate_whole(stream, samples)[0], None
    if sample_rate != SAMPLE_RATE:  # The engine's resampler is late, so its units are others.
        mask = own_mask(model, resample(samples, sample_rate))
        return separate_whole(stream, samples)[0], mask
    engine = copy.copy(model.engine_for(SAMPLE_RATE))
    engine.classifier = recorder = _Recorder(engine.classifier)
    speech = separate_whole(Stream(engine, stream.max_reduction_db, False), samples)[0]
    mask = np.concatenate(recorder.masks)[engine.look_ahead_frames :]
    return speech, mask[: -(-len(samples) // HOP)]


def own_mask(model: Model, samples: Floats) -> Floats | None:
    """The mask alone, for 16 kHz audio."""
    if model.spec.filterbank != "gammatone":
        return None
    return speech_and_mask(model, samples, SAMPLE_RATE, None)[1]


class _Recorder(Classifier):
    """Keeps the masks of one stream."""

    def __init__(self, classifier: Classifier) -> None:
        self.masks: list[Floats] = []
        self._classifier = classifier

    def predict(self, features: Floats, state: Floats) -> tuple[Floats, Floats]:
        mask, probability = self._classifier.predict(features, state)
        self.masks.append(mask[:, 0])
        return mask, probability
