"""The choices that a training run makes. The command line reads this, so it imports little."""

from collections.abc import Sequence
from typing import NamedTuple

from voxsieve.streaming.errors import InputError


class Method(NamedTuple):
    features: str = "context,harmonics"  # Or "auto".
    pitch: str = "tracker"  # Or "praat": where the `pitch` set gets its period in training.
    support_vectors: int | None = 512  # For each channel. None is the exact SVM.
    mask: str = "soft"  # Or "binary".
    look_ahead_frames: int = 1
    criterion_db: float = 0
    snr_db: tuple[float, ...] = (-5, -2, 0, 0, 2, 5, 10, 15)
    variety: float = 0.6  # The share of mixtures whose noise is changed or made up.
    audio_minutes: float = 30  # Of mixtures.
    channels_per_tuning: int = 8  # Neighbours share one cross-validation.

    @property
    def uses_praat(self) -> bool:
        return self.pitch == "praat" and ("pitch" in self.features or self.features == "auto")

    def check(self) -> None:
        ranges: dict[str, tuple[Sequence[float | None], float, float]] = {
            "--support-vectors": ([self.support_vectors], 8, 2048),
            "--criterion-db": ([self.criterion_db], -60, 60),
            "--snr-db": (self.snr_db, -60, 60),
            "--variety": ([self.variety], 0, 1),
            "--audio-minutes": ([self.audio_minutes], 0.05, 600),
        }
        for option, (values, low, high) in ranges.items():
            if not all(value is None or low <= value <= high for value in values):
                raise InputError(f"{option} must be from {low} to {high}.")


RECIPES = {
    "default": Method(),
    "paper": Method(
        features="ams,rasta-plp+d,mfcc,pitch+dd",
        pitch="praat",
        support_vectors=None,
        mask="binary",
        look_ahead_frames=0,
        snr_db=(0,),
        variety=0,
        audio_minutes=7.5,
        channels_per_tuning=1,
    ),
}
