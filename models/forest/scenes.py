"""Time-shifted mixtures of the two sources, as the engine sees them, with their ideal masks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.signal
import soxr
from numpy.typing import NDArray

from voxsieve.models.corpus import Corpus
from voxsieve.models.forest.settings import BINS, HOP_SAMPLES, SAMPLE_RATE, WINDOW_SAMPLES, Settings
from voxsieve.streaming.arrays import Floats, Units
from voxsieve.streaming.spectra import LEVEL, MEAN_LEVEL, STEPS_PER_DB, Spectra
from voxsieve.streaming.stft import Stft

SCENE_FRAMES = 250
SCENE_SAMPLES = SCENE_FRAMES * HOP_SAMPLES
SCENES_PER_MINUTE = 60 * SAMPLE_RATE / SCENE_SAMPLES
RATIO_SPREAD_DB = 3
LEAD_CHANCE, LEAD_DB = 0.2, (5, 20)  # One talker sits nearer to the microphone.
SOLO_CHANCE, SOLO_DB = 0.12, (20, 60)  # People mostly take turns.
EMPTY_CHANCE = 0.03  # Nobody talks, and the level normalisation turns the room's own tone up.
TONE_SLOPE_DB, TONE_RIPPLE_DB = (-9, 0), 3  # The slope is for each octave.
NARROW_CHANCE, NARROW_BINS = 0.16, (218, 258)  # An 8 kHz stream ends at 3.4 to 4 kHz.
TELEPHONE_CHANCE, BASS_HZ, BASS_ORDERS = 0.6, (200, 350), (2, 12)  # Of the narrow scenes.
SPEED_SPREAD, RIPPLE_DB = 0.06, 1  # Minutes of speech lack many pitches and timbres.
SHARE_LIMITS = (-1, 2)  # Where the sources cancel, a share is beyond 0 to 1.
HZ = np.arange(0.5, BINS) * SAMPLE_RATE / WINDOW_SAMPLES
RIPPLES = np.cos(np.pi * np.arange(1, 7)[:, None] * np.sqrt(HZ / HZ[-1]))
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

    def pool(self, voters: NDArray[np.int64], *values: Floats) -> list[Floats]:
        """For the bins that take each vote: their power, then their mean of each of `values`."""
        own, starts = self.power, np.flatnonzero(np.diff(voters, prepend=-1))
        power = np.add.reduceat(own, starts, axis=1)
        sums = (np.add.reduceat(own * each, starts, axis=1) for each in values)
        return [power, *(total / (power + 1e-20) for total in sums)]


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
            yield self.scene()

    def scene(self) -> Scene:
        if self._random.random() < EMPTY_CHANCE:
            second = self._room_tone()
            first = np.zeros_like(second)
        else:
            first, second = map(self._excerpt, self._sources)
            second *= np.float32(10 ** (self._ratio_db() / 20))
        mixture = first + second
        if self._random.random() < NARROW_CHANCE:
            line = self._narrow_line()
            first, second, mixture = first * line, second * line, mixture * line
        state = np.zeros((1, self._spectra.state_size), np.float32)
        features = self._spectra.extract(mixture, state)
        share = (first * mixture.conj()).real / (_power(mixture) + TINY)
        margin = _power(first) / (_power(first) + _power(second) + TINY)
        share = share.clip(*SHARE_LIMITS)
        return Scene(features[:, 0], share[:, 0], margin[:, 0].astype(np.float32))

    def _ratio_db(self) -> float:
        random = self._random
        if (luck := random.random()) >= LEAD_CHANCE + SOLO_CHANCE:
            return random.normal(0, RATIO_SPREAD_DB)
        lead_db = random.uniform(*(LEAD_DB if luck < LEAD_CHANCE else SOLO_DB))
        return float(lead_db * random.choice([-1, 1]))

    def _narrow_line(self) -> Floats:
        """The gains of an 8 kHz stream, which a telephone also robs of its bass."""
        random = self._random
        gains = (np.arange(BINS) < random.integers(*NARROW_BINS)).astype(np.float32)
        if random.random() < TELEPHONE_CHANCE:
            edge_hz, order = random.uniform(*BASS_HZ), random.uniform(*BASS_ORDERS)
            gains /= np.sqrt(1 + (edge_hz / HZ) ** (2 * order))
        return gains

    def _room_tone(self) -> Units:
        hiss = self._analyze(self._random.standard_normal(SCENE_SAMPLES, np.float32))
        slope_db = self._random.uniform(*TONE_SLOPE_DB) * np.log2(HZ / 1000)
        return hiss * self._colour(TONE_RIPPLE_DB, slope_db)

    def _excerpt(self, source: Floats) -> Units:
        """From a random place, a little faster or slower, and a little coloured."""
        speed = 1 + self._random.uniform(-SPEED_SPREAD, SPEED_SPREAD)
        places = self._random.integers(len(source)) + np.arange(int(SCENE_SAMPLES * speed) + 2)
        changed = soxr.resample(source.take(places, mode="wrap"), speed, 1)
        return self._analyze(changed[:SCENE_SAMPLES]) * self._colour(RIPPLE_DB)

    def _colour(self, ripple_db: float, base_db: NDArray[np.float64] | float = 0) -> Floats:
        gains_db = base_db + self._random.normal(0, ripple_db, len(RIPPLES)) @ RIPPLES
        return np.asarray(10 ** (gains_db / 20), np.float32)

    def _analyze(self, samples: Floats) -> Units:
        state = np.zeros((1, self._stft.analysis_state_size), np.float32)
        return self._stft.analyze(samples.reshape(-1, 1, HOP_SAMPLES), state)


def _power(spectra: Units) -> Floats:
    return np.asarray(spectra.real**2 + spectra.imag**2)
