"""A synthesized voice and a noisy room, for trying voxsieve with no recording at hand."""

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from voxsieve.streaming.arrays import Floats

SPEECH_RMS, NOISE_RMS = 0.08, 0.03
CONTROL_RATE = 200  # Of pitch, formants and loudness.
TOP_HARMONIC_HZ = 5_000
# The first three formants of the vowels in "father", "bed", "see", "law", "boot" and "bird".
VOWELS_HZ = np.array(
    [[730, 1090, 2440], [530, 1840, 2480], [290, 2250, 3000], [570, 840, 2410], [320, 900, 2240],
     [490, 1350, 1690]]
)  # fmt: skip


def speech(seconds: float, sample_rate: int, seed: int = 0) -> Floats:
    """Syllables of a made-up language, in phrases: a buzz through moving formants, and hisses."""
    random = np.random.default_rng(seed)
    time = np.arange(round(seconds * sample_rate)) / sample_rate
    control = np.arange(0, seconds + 1, 1 / CONTROL_RATE)
    voicing, hissing = np.zeros((2, len(control)))
    starts, pitches, vowels = [], [], []
    start, left, base_hz = 0.12, 5, random.uniform(110, 190)
    while start < seconds + 0.2:
        if random.random() < 0.35:
            hissing += _burst(control, start, 0.11)
            start += 0.09
        length = random.uniform(0.16, 0.3)
        voicing += _burst(control, start, length) * random.uniform(0.6, 1)
        starts.append(start + length / 2)
        pitches.append(base_hz * (0.85 + 0.05 * left) * random.uniform(0.9, 1.15))
        vowels.append(VOWELS_HZ[random.integers(len(VOWELS_HZ))] * (base_hz / 120) ** 0.3)
        start, left = start + length + random.uniform(0, 0.03), left - 1
        if not left:
            start, left = start + random.uniform(0.25, 0.45), int(random.integers(3, 8))

    pitch = np.interp(control, starts, pitches) * (1 + 0.006 * random.standard_normal(len(control)))
    formants = [np.interp(control, starts, track) for track in np.transpose(vowels)]
    phase = 2 * np.pi * np.cumsum(np.interp(time, control, pitch)) / sample_rate
    voice = np.zeros(len(time))
    for harmonic in range(1, int(min(TOP_HARMONIC_HZ, sample_rate / 2) / pitch.max()) + 1):
        hz = harmonic * pitch
        response = voicing / (1 + 1j * hz / 150)
        for centre in (*formants, 3500, 4400):
            response /= 1 - (hz / centre) ** 2 + 1j * hz * (70 + 0.04 * centre) / centre**2
        voice += (np.interp(time, control, response) * np.exp(1j * harmonic * phase)).real
    hiss = _shaped(len(time), sample_rate, random, [2500, 4500, 8000, 16000], [-40, 0, -2, -25])
    total = _scaled(voice, 1) + 0.3 * hiss * np.interp(time, control, hissing)
    return _scaled(total, SPEECH_RMS)


def noise(seconds: float, sample_rate: int, seed: int = 0) -> Floats:
    """A fan: rumble, hiss and mains hum."""
    random = np.random.default_rng([seed, 1])
    time = np.arange(round(seconds * sample_rate)) / sample_rate
    air = _shaped(
        len(time), sample_rate, random, [20, 150, 1000, 8000, 20000], [-6, 0, -9, -20, -26]
    )
    return _scaled(air + 0.4 * np.sin(2 * np.pi * 100 * time), NOISE_RMS)


def _burst(time: NDArray[np.floating], start: float, length: float) -> NDArray[np.float64]:
    place = np.clip((time - start) / length, 0, 1)
    return np.asarray(np.minimum(place * 7, 1) * (1 - place**3) ** 2)


def _shaped(
    samples: int, sample_rate: int, random: np.random.Generator, hz: list[int], gains_db: list[int]
) -> Floats:
    spectrum = scipy.fft.rfft(random.standard_normal(samples))
    spectrum *= 10 ** (np.interp(scipy.fft.rfftfreq(samples, 1 / sample_rate), hz, gains_db) / 20)
    return _scaled(scipy.fft.irfft(spectrum, samples), 1)


def _scaled(samples: NDArray[np.floating], rms: float) -> Floats:
    return (samples * (rms / (float(samples.std()) + 1e-12))).astype(np.float32)
