"""What a model file says about itself: the JSON in its ONNX metadata."""

import json
import math
from dataclasses import asdict, dataclass, field
from numbers import Real
from typing import Any

from voxsieve.streaming.errors import InputError

METADATA_KEY = "voxsieve"
FORMAT_VERSION = 1
MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 8_000, 192_000

# Far above any real model's. `Model` also bounds the state that they add up to.
_RANGES = {
    "sample_rate": (MIN_SAMPLE_RATE, 48_000),
    "hop_samples": (16, 4096),
    "window_samples": (32, 16_384),
    "look_ahead_frames": (0, 256),
}
_DAMAGE = (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError)


@dataclass(frozen=True)
class Spec:
    """The parts of the engine that a classifier was trained with. Sizes are at `sample_rate`."""

    family: str
    filterbank: str
    features: str
    sample_rate: int
    hop_samples: int
    window_samples: int
    look_ahead_frames: int = 0
    max_reduction_db: float = math.inf
    training: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if type(value) is not int or not low <= value <= high:
                raise InputError(f"{name} is {value!r}, not a whole number from {low} to {high}.")
        if self.window_samples % (2 * self.hop_samples):
            raise InputError("window_samples is not an even number of hops.")
        if not all(isinstance(name, str) for name in (self.family, self.filterbank, self.features)):
            raise InputError("family, filterbank and features are not all names.")
        if not isinstance(self.training, dict):
            raise InputError("training is not a JSON object.")

    def to_json(self) -> str:
        fields = asdict(self)
        if math.isinf(self.max_reduction_db):
            del fields["max_reduction_db"]  # JSON has no infinity.
        return json.dumps({"format": FORMAT_VERSION, **fields}, allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> Spec:
        try:
            fields = json.loads(text)
            version = fields.pop("format")
            if type(version) is not int or version < 1:
                raise ValueError("the format is not a version number")
            if version > FORMAT_VERSION:
                raise InputError(
                    f"its format is version {version}, and this voxsieve reads up to version "
                    f"{FORMAT_VERSION}. Upgrade voxsieve."
                )
            if type(fields.get("max_reduction_db")) is int:
                float(fields["max_reduction_db"])  # JSON's whole numbers have no bound.
            return cls(**fields)
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(f"its metadata is damaged ({error!r}).") from error


def checked_rate(sample_rate: int) -> int:
    rate: object = sample_rate
    if (
        not isinstance(rate, Real)
        or not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE
        or sample_rate % 1
    ):
        raise InputError(
            f"the sample rate must be a whole number from {MIN_SAMPLE_RATE} to "
            f"{MAX_SAMPLE_RATE} Hz, not {sample_rate!r}."
        )
    return int(sample_rate)
