"""Made-up things that ring, knock and play tunes, since recordings hold too few kinds of each."""

import numpy as np

from voxsieve.models.corpus import SAMPLE_RATE
from voxsieve.streaming.arrays import Floats

TABLE_SIZE = 1024
SCALE = np.array([0, 2, 4, 5, 7, 9, 11, 12, 14, 16, 17, 19])  # In semitones.


def ringing(samples: int, random: np.random.Generator) -> Floats:
    """A hard thing: a hiss, and a few unrelated pitches."""
    radians = np.float32(2 * np.pi / SAMPLE_RATE) * np.arange(samples, dtype=np.float32)
    pitches_hz = (100 * 75 ** random.random(random.integers(1, 9)) ** 0.6).astype(np.float32)
    modes = np.sin(pitches_hz[:, None] * radians).T @ random.random(len(pitches_hz), np.float32)
    hiss = random.standard_normal(samples, np.float32)
    return np.asarray(modes + hiss * 10 ** random.uniform(-2, 0.7), np.float32)


def strike(sound: Floats, total: Floats, random: np.random.Generator) -> None:
    """Add `sound` to `total` many times, in rhythm or not. It dies away in 2 to 150 ms."""
    decay_samples = SAMPLE_RATE * 0.002 * 75 ** random.random()
    sound = sound[: int(8 * decay_samples)]
    sound = sound * np.exp(-np.arange(len(sound), dtype=np.float32) / decay_samples)
    sound /= np.abs(sound).max() + 1e-9
    period, steady = SAMPLE_RATE * 0.06 * 25 ** random.random(), random.random() < 0.4
    start = random.uniform(0, period)
    while start < len(total):
        stretch = total[int(start) :][: len(sound)]
        stretch += sound[: len(stretch)] * 10 ** random.normal(0, 0.1 if steady else 0.3)
        start += period if steady else random.exponential(period)


def tune(samples: int, random: np.random.Generator) -> Floats:
    """Up to four instruments in one key and tempo. Alone and high, one is an alarm or a bird."""
    key_hz, beat = 55 * 2 ** random.random(), int(SAMPLE_RATE * random.uniform(0.08, 0.3))
    total = np.zeros(samples, np.float32)
    for _ in range(random.integers(1, 5)):
        lowest_hz, length = key_hz * 2 ** random.integers(6), beat * 2 ** random.integers(4)
        total += _melody(samples, lowest_hz, int(length), random) * random.uniform(0.3, 1)
    return total


def _melody(samples: int, lowest_hz: float, length: int, random: np.random.Generator) -> Floats:
    count, time = samples // length + 2, np.arange(length, dtype=np.float32) / SAMPLE_RATE
    harmonics = np.arange(1, min(max(int(SAMPLE_RATE / 4 / lowest_hz), 1), 60) + 1)
    levels = random.normal(size=len(harmonics)) * harmonics ** -random.uniform(0.3, 2.5)
    table = np.fft.irfft(np.append(0, levels), TABLE_SIZE).astype(np.float32)

    bend = 1 + random.choice([0, 0.01]) * np.sin(2 * np.pi * random.uniform(4, 8) * time)
    if lowest_hz > 500 and random.random() < 0.4:  # Any lower, and a glide would be a voice.
        bend *= 2 ** (random.uniform(-0.7, 0.7) * time / time[-1])
    pitches_hz = lowest_hz * 2 ** (random.choice(SCALE, count) / 12)
    places = np.outer(pitches_hz * TABLE_SIZE / SAMPLE_RATE, np.cumsum(bend)).astype(np.int32)

    attack = np.minimum(time / (0.002 * 40 ** random.random()), 1)
    release = np.minimum(time[::-1] / 0.01, 1)
    envelope = attack * release * np.exp(-time / (0.08 * 40 ** random.random()))
    strengths = random.uniform(0.4, 1, (count, 1)) * (random.random((count, 1)) < 0.85)
    notes = table[places & (TABLE_SIZE - 1)] * envelope * (strengths / table.std()).astype("f4")
    return np.asarray(notes.ravel()[random.integers(length) :][:samples])
