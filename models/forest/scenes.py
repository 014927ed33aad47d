"""Time-shifted mixtures of the two sources, as the engine sees them, with their ideal masks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.signal
import soxr

from voxsieve.models.corpus import Corpus
from voxsieve.models.forest.settings import BINS, HOP_SAMPLES, SAMPLE_RATE, Settings
from voxsieve.streaming.arrays import Floats, Units
from voxsieve.streaming.spectra import LEVEL, MEAN_LEVEL, STEPS_PER_DB, Spectra
from voxsieve.streaming.stft import Stft

SCENE_FRAMES = 250
SCENE_SAMPLES = SCENE_FRAMES * HOP_SAMPLES
SCENES_PER_MINUTE = 60 * SAMPLE_RATE / SCENE_SAMPLES
RATIO_SPREAD_DB = 3
SOLO_CHANCE, SOLO_DB = 0.06, (10, 50)  # People mostly take turns.
NARROW_CHANCE, NARROW_BINS = 0.08, (218, 258)  # An 8 kHz stream ends at 3.4 to 4 kHz.
SPEED_SPREAD = 0.03
TINY = 1e-12


class Scene(NamedTuple):
    """One mixture. Its arrays are `(frames, ..., bins)`."""

    features: Floats
    share: Floats  # The mask that leaves the least error in the first source.
    margin: Floats  # The first source's part of the two powers. Above a half, it is dominant.

    @property
    def power(self) -> Floats:
        """Of each unit, against the recent mean."""
        level = self.features[:, LEVEL]
        power = np.exp((level - MEAN_LEVEL) * np.float32(np.log(10) / 10 / STEPS_PER_DB))
        return np.asarray(power * (level > 0))


def level(samples: Floats, seconds: float = 1) -> Floats:
    """Equation 1 of the paper: divide by the RMS under a centred Gaussian window, 2 sigma wide."""
    sigma = seconds * SAMPLE_RATE / 2
    window = scipy.signal.windows.gaussian(2 * round(3 * sigma) + 1, sigma)
    power, weight = (
        scipy.signal.oaconvolve(values, window, "same")
        for values in (samples.astype(np.float64) ** 2, np.ones(len(samples)))
    )
    floor = 1e-6 * power.mean() + TINY  # Keeps digital silence finite.
    return np.asarray(samples * np.sqrt(weight / (power + floor)), np.float32)


def join(corpus: Corpus, settings: Settings) -> Floats:
    """A source's clips end to end, equally loud."""
    clips = [clip.astype(np.float32) for clip in corpus.clips]
    if settings.sources == "levelled":
        return np.concatenate([level(clip) for clip in clips])
    return np.concatenate([clip / (clip.std() + np.float32(TINY)) for clip in clips])


class Scenes:
    """Draws mixtures of any stretch of one source with any stretch of the other."""

    def __init__(
        self, first: Floats, second: Floats, settings: Settings, random: np.random.Generator
    ) -> None:
        self._sources, self._random = (first, second), random
        self._stft = Stft(settings.spec, SAMPLE_RATE)
        self._spectra = Spectra(BINS, settings.spec.features.partition(":")[2])

    def draw(self, minutes: float) -> Iterator[Scene]:
        for _ in range(max(round(minutes * SCENES_PER_MINUTE), 1)):
            yield self._scene()

    def _scene(self) -> Scene:
        random = self._random
        first, second = (self._analyze(self._excerpt(source)) for source in self._sources)
        ratio_db = random.normal(0, RATIO_SPREAD_DB)
        if random.random() < SOLO_CHANCE:
            ratio_db = random.uniform(*SOLO_DB) * random.choice([-1, 1])
        second *= np.float32(10 ** (ratio_db / 20))
        mixture = first + second
        if random.random() < NARROW_CHANCE:
            mixture[..., random.integers(*NARROW_BINS) :] = 0
        state = np.zeros((1, self._spectra.state_size), np.float32)
        features = self._spectra.extract(mixture, state)
        share = (first * mixture.conj()).real / (_power(mixture) + TINY)
        margin = _power(first) / (_power(first) + _power(second) + TINY)
        return Scene(features[:, 0], share[:, 0].clip(0, 1), margin[:, 0].astype(np.float32))

    def _excerpt(self, source: Floats) -> Floats:
        """From a random place, a little faster or slower: minutes of speech lack many pitches."""
        speed = 1 + self._random.uniform(-SPEED_SPREAD, SPEED_SPREAD)
        places = self._random.integers(len(source)) + np.arange(int(SCENE_SAMPLES * speed) + 2)
        changed = soxr.resample(source.take(places, mode="wrap"), speed, 1)
        return np.asarray(changed[:SCENE_SAMPLES])

    def _analyze(self, samples: Floats) -> Units:
        state = np.zeros((1, self._stft.analysis_state_size), np.float32)
        return self._stft.analyze(samples.reshape(-1, 1, HOP_SAMPLES), state)


def _power(spectra: Units) -> Floats:
    return np.asarray(spectra.real**2 + spectra.imag**2)
