"""The step that every model, interface and sample rate goes through."""

from collections.abc import Callable, Mapping
from itertools import accumulate, pairwise
from typing import NamedTuple, Protocol

import numpy as np

from voxsieve.streaming import shaping
from voxsieve.streaming.arrays import Floats, Units
from voxsieve.streaming.auditory.features import AuditoryFeatures
from voxsieve.streaming.auditory.rates import gammatone_for
from voxsieve.streaming.classifier import Classifier
from voxsieve.streaming.delay import delay_units
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.levels import Levels
from voxsieve.streaming.refining import Phases, RefiningStft
from voxsieve.streaming.spec import Spec
from voxsieve.streaming.spectra import Spectra
from voxsieve.streaming.stft import Stft

FRAMES_PER_STEP = 128  # Over all streams. Larger steps fall out of the cache and gain nothing.


class Filterbank(Protocol):
    """Splits samples into units and joins masked units, at the rate of a stream."""

    hop_samples: int
    channels: int
    mask_size: int  # A gain for each channel, and then whatever else the filterbank applies.
    delay_samples: int  # From `analyze` through `synthesize`; at least one hop.
    frame_size: int  # The float32 values in one frame of one stream's units.
    analysis_state_size: int
    synthesis_state_size: int

    def analyze(self, frames: Floats, state: Floats) -> Units: ...

    def synthesize(self, units: Units, mask: Floats, state: Floats) -> Floats: ...


class Features(Protocol):
    """Describes units from the present and the past, as `(frames, streams, count, channels)`."""

    count: int
    state_size: int

    def extract(self, units: Units, state: Floats) -> Floats: ...


FILTERBANKS: dict[str, Callable[[Spec, int], Filterbank]] = {
    "stft": Stft,
    "refining-stft": RefiningStft,
    "gammatone": gammatone_for,
}
# A model names its features as "name" or "name:options". Each gets the channels and the options.
FEATURES: dict[str, Callable[[int, str], Features]] = {
    "levels": lambda channels, _: Levels(channels),
    "phases": lambda channels, _: Phases(channels),
    "spectra": Spectra,
    "auditory": AuditoryFeatures,
}
_NEEDED_FILTERBANK = {"auditory": "gammatone"}  # For features that open one bank's own units.


class State(NamedTuple):
    """Each part's columns of `rows`, which has one row a stream so that it moves in one copy."""

    rows: Floats
    framing: Floats
    analysis: Floats
    features: Floats
    classifier: Floats
    look_ahead: Floats
    synthesis: Floats
    shaping: Floats
    speech_probability: Floats


class Engine:
    """One model's parts at one sample rate. It is immutable, and shared by all its streams."""

    def __init__(self, spec: Spec, classifier: Classifier, sample_rate: int) -> None:
        self.filterbank = filterbank_for(spec, sample_rate)
        name, _, options = spec.features.partition(":")
        if (needed := _NEEDED_FILTERBANK.get(name, spec.filterbank)) != spec.filterbank:
            raise InputError(f"its {name} features need the {needed} filterbank.")
        self.features = _named("features", name, FEATURES)(self.filterbank.channels, options)
        self.classifier = classifier
        self.look_ahead_frames = spec.look_ahead_frames
        self.hop_samples = self.filterbank.hop_samples
        self.delay_samples = delay_through(spec, self.filterbank)
        sizes = [
            self.hop_samples,
            self.filterbank.analysis_state_size,
            self.features.state_size,
            classifier.state_size,
            spec.look_ahead_frames * self.filterbank.frame_size,
            self.filterbank.synthesis_state_size,
            shaping.SETTINGS_SIZE + self.delay_samples,
            1,
        ]
        self._columns = [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
        self.state_size = sum(sizes)

    def classify(self, frames: Floats, state: State) -> tuple[Units, Floats]:
        """Return the units of the frames, and the mask of those `look_ahead_frames` earlier."""
        units = self.filterbank.analyze(frames, state.analysis)
        features = self.features.extract(units, state.features)
        mask, probability = self.classifier.predict(features, state.classifier)
        state.speech_probability[:, 0] = probability[-1]
        return units, mask

    def step(self, frames: Floats, state: State) -> Floats:
        """Separate `(frames, streams, hop)` samples. The speech is `delay_samples` late."""
        units, mask = self.classify(frames, state)
        if self.look_ahead_frames:
            units = delay_units(units, state.look_ahead)
        speech = self.filterbank.synthesize(units, mask, state.synthesis)
        shaping.limit_reduction(frames, speech, state.shaping)
        return speech

    def run(self, frames: Floats, state: State) -> Floats:
        """Step through any number of frames."""
        count = max(FRAMES_PER_STEP // frames.shape[1], 1)
        if 0 < len(frames) <= count:
            return self.step(frames, state)
        speech = np.empty_like(frames)
        for start in range(0, len(frames), count):
            speech[start : start + count] = self.step(frames[start : start + count], state)
        return speech

    def split(self, rows: Floats) -> State:
        """Name the columns of `(streams, state_size)` rows, without copying them."""
        return State(rows, *[rows[:, columns] for columns in self._columns])


def filterbank_for(spec: Spec, sample_rate: int) -> Filterbank:
    return _named("filterbank", spec.filterbank, FILTERBANKS)(spec, sample_rate)


def delay_through(spec: Spec, filterbank: Filterbank) -> int:
    """How many samples late a step's speech is."""
    return filterbank.delay_samples + spec.look_ahead_frames * filterbank.hop_samples


def _named[Part](kind: str, name: str, known: Mapping[str, Part]) -> Part:
    if name not in known:
        raise InputError(f"this voxsieve has no {kind} named {name!r}. Upgrade voxsieve.")
    return known[name]
