"""How well a model labels gammatone units, against the ideal binary mask."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from voxsieve.models import units
from voxsieve.models.scoring import ratio_db
from voxsieve.models.units import Labels
from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.auditory.gammatone import SAMPLE_RATE
from voxsieve.streaming.model import Model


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


def own_mask(model: Model, samples: Floats) -> Floats | None:
    """A model's `(frames, channels)` mask for 16 kHz audio, if it is a mask of these units."""
    if model.spec.filterbank != "gammatone":
        return None
    engine = model.engine_for(SAMPLE_RATE)
    frames = units.as_frames(samples, engine.look_ahead_frames)
    state = engine.split(np.zeros((1, engine.state_size), np.float32))
    blocks = np.split(frames, range(units.BLOCK_FRAMES, len(frames), units.BLOCK_FRAMES))
    mask = np.concatenate([engine.classify(block, state)[1][:, 0] for block in blocks])
    return mask[engine.look_ahead_frames :]
