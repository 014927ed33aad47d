"""Mixtures to learn from, and their units as a table of features and labels."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxsieve.models import units
from voxsieve.models.corpus import SAMPLE_RATE, Corpus
from voxsieve.models.mixing import TINY, Mixer
from voxsieve.models.svm.method import Method
from voxsieve.models.units import Labels
from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.auditory.correlogram import LONGEST_PERIOD
from voxsieve.streaming.auditory.features import AuditoryFeatures
from voxsieve.streaming.auditory.gammatone import CHANNELS, HOP
from voxsieve.streaming.auditory.tracker import SHORTEST_PERIOD

SENTENCE_SAMPLES = (SAMPLE_RATE, 6 * SAMPLE_RATE)  # A clip of such a length is used whole.
SCENE_SAMPLES = 10 * SAMPLE_RATE
WHOLE_SCENE_SHARE = 0.12  # Of the varied mixtures. They are three times as long as the others.
PAUSE_SHARE, LONGEST_PAUSE = 0.25, 2 * SAMPLE_RATE
TABLE_BYTES = 1_100_000_000
PRAAT_LAG_SECONDS = 0.005  # The filters delay a unit by about this much.


class Example(NamedTuple):
    speech: Floats
    mixture: Floats

    def labels(self, criterion_db: float) -> Labels:
        return units.ideal_mask(self.speech, self.mixture - self.speech, criterion_db)


class Table(NamedTuple):
    """Units in the order of time, so that the folds of a cross-validation are stretches."""

    features: NDArray[np.float16]  # (channels, units, features)
    labels: Labels  # (channels, units)

    def rows(self, rows: slice) -> Table:
        return Table(self.features[:, rows], self.labels[:, rows])


def mix(speech: Floats, noise: Floats, snr_db: float) -> Example:
    """At a ratio of whole-signal powers, as in the paper. The speech gets unit power."""
    speech, noise = (side / np.float32(side.std() + TINY) for side in (speech, noise))
    return Example(speech, speech + noise * np.float32(10 ** (-snr_db / 20)))


def draw_examples(
    speech: Corpus, noise: Corpus, method: Method, random: np.random.Generator, frames: int
) -> Iterator[Example]:
    """Mixtures, which have `frames` in all."""
    mixer = Mixer(speech, noise, None, random)
    left = frames * HOP
    while left > 0:
        varied = random.random() < method.variety
        if varied and random.random() < WHOLE_SCENE_SHARE:
            # Rooms, telephones, clipping, clean speech and long pauses.
            scene = mixer.scene(SCENE_SAMPLES)
            example = Example(scene.speech, scene.mixture)
        else:
            sentence = _sentence(speech, random)
            if method.variety and random.random() < PAUSE_SHARE:
                sentence = np.pad(sentence, HOP * random.integers(LONGEST_PAUSE // HOP, size=2))
            if varied:
                scene = mixer.scene(SCENE_SAMPLES)
                background = (scene.mixture - scene.speech)[: len(sentence)]
            else:
                background = noise.excerpt(len(sentence), random)
            example = mix(sentence, background, random.choice(method.snr_db))
        yield Example(example.speech[:left], example.mixture[:left])
        left -= len(example.speech)


def _sentence(speech: Corpus, random: np.random.Generator) -> Floats:
    clip = speech.clip(random)
    if not SENTENCE_SAMPLES[0] <= len(clip) <= SENTENCE_SAMPLES[1]:
        clip = speech.excerpt(int(random.integers(2 * SAMPLE_RATE, SENTENCE_SAMPLES[1])), random)
    return clip[: len(clip) - len(clip) % HOP]


def praat_periods(speech: Floats) -> Floats:
    """Praat's period of clean speech in each frame, in samples, or zero."""
    import parselmouth  # It is GPL, and so an extra of its own.

    times = np.arange(-(-len(speech) // HOP)) * HOP / SAMPLE_RATE - PRAAT_LAG_SECONDS
    sound = parselmouth.Sound(np.pad(speech.astype(float), (0, SAMPLE_RATE // 10)), SAMPLE_RATE)
    limits_hz = SAMPLE_RATE / LONGEST_PERIOD, SAMPLE_RATE / SHORTEST_PERIOD
    contour = sound.to_pitch(HOP / SAMPLE_RATE, *limits_hz)
    hz = np.array([contour.get_value_at_time(time) for time in times], np.float32)
    return np.nan_to_num(SAMPLE_RATE / hz)


def tabulate(
    examples: Iterable[Example],
    features: AuditoryFeatures,
    method: Method,
    frames: int,
    advance: Callable[[int], None],
) -> Table:
    """Every other frame, since neighbours overlap, or fewer if memory asks for that."""
    stride = max(2, -(-frames * features.count * CHANNELS * 2 // TABLE_BYTES))
    size = -(-frames // stride)
    table = Table(
        np.empty((CHANNELS, size, features.count), np.float16), np.empty((CHANNELS, size), bool)
    )
    seen = filled = 0
    for example in examples:
        periods = praat_periods(example.speech) if method.uses_praat else None
        described = np.concatenate(list(units.describe(example.mixture, features, periods)))
        chosen = np.arange(-seen % stride, len(described), stride)
        # Muted frames teach nothing, and the first have no unit before them to label.
        chosen = chosen[described[chosen].any(axis=(1, 2)) & (chosen >= method.look_ahead_frames)]
        rows = slice(filled, filled := filled + len(chosen))
        table.features[:, rows] = described[chosen].transpose(2, 0, 1)
        labels = example.labels(method.criterion_db)
        table.labels[:, rows] = labels[chosen - method.look_ahead_frames].T
        seen += len(described)
        advance(len(described))
    return table.rows(slice(filled))
