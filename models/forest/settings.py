"""What can be chosen about a forest model. The command line reads this, so it stays light."""

import math
from dataclasses import dataclass

from voxsieve.streaming.errors import InputError
from voxsieve.streaming.spec import Spec

SAMPLE_RATE, WINDOW_SAMPLES, HOP_SAMPLES = 16_000, 1024, 256
BINS = WINDOW_SAMPLES // 2 + 1
FRAME_RATE = SAMPLE_RATE / HOP_SAMPLES

RANGES = {
    "layers": (1, 8),
    "look_ahead": (0, 64),
    "bands": (1, BINS),
    "trees": (1, 10_000),
    "samples": (100, 1_000_000),
    "later_samples": (100, 1_000_000),
    "leaf_samples": (1, 10_000),
    "split_features": (1, 1000),
    "network_steps": (0, 100_000),
    "templates": (0, 6000),
    "mixture_minutes": (0.1, 30),
}
CHOICES = {
    "splits": ("random", "best"),
    "labels": ("share", "binary"),
    "sampling": ("power", "uniform"),
    "sources": ("plain", "levelled"),
    "mask": ("soft", "binary"),
}
LEVEL_SECONDS = (0.1, 60)


@dataclass(frozen=True)
class Settings:
    """Each is an option of `voxsieve train forest`, whose help explains it."""

    layers: int = 2
    look_ahead: int = 2
    bands: int = 8
    trees: int = 8
    samples: int = 30_000
    later_samples: int = 30_000
    leaf_samples: int = 100
    split_features: int = 32
    splits: str = "random"
    labels: str = "share"
    sampling: str = "power"
    network_steps: int = 2000
    templates: int = 0
    mixture_minutes: float = 5.0
    level_seconds: float = 1.0
    sources: str = "plain"
    mask: str = "soft"

    def __post_init__(self) -> None:
        for name, (low, high) in RANGES.items():
            if not low <= getattr(self, name) <= high:
                option = name.replace("_", "-")
                raise InputError(f"--{option} must be from {low:,} to {high:,}.")
        if self.network_steps and self.templates:
            raise InputError("a model has one guide: give --network-steps or --templates.")
        low, high = LEVEL_SECONDS
        if not (low <= self.level_seconds <= high or self.level_seconds == math.inf):
            raise InputError(f"--level-seconds must be from {low} to {high}, or inf.")

    @property
    def spec(self) -> Spec:
        width = 0 if self.level_seconds == math.inf else round(self.level_seconds * FRAME_RATE)
        return Spec(
            "forest", "stft", f"spectra:{width}", SAMPLE_RATE, HOP_SAMPLES, WINDOW_SAMPLES,
            self.look_ahead,
        )  # fmt: skip

    def samples_in(self, layer: int) -> int:
        return self.later_samples if layer else self.samples


PAPER = Settings(
    look_ahead=8,
    bands=BINS,
    trees=300,
    samples=15_000,
    later_samples=7_000,
    leaf_samples=1,
    split_features=64,
    splits="best",
    labels="binary",
    sampling="uniform",
    network_steps=0,
    sources="levelled",
    mask="binary",
)
