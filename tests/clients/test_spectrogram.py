import numpy as np
import pytest

from voxsieve.clients.spectrogram import Spectrogram

RATE = 8_000


def power_of(audio, block_samples):
    spectrogram = Spectrogram(RATE)
    for start in range(0, len(audio), block_samples):
        spectrogram.add(audio[start : start + block_samples, None])
    return spectrogram.power()


@pytest.mark.parametrize("seconds", [2, 100])
def test_tone_shows_at_its_time_pitch_and_level(seconds):
    time = np.arange(seconds * RATE) / RATE
    power = power_of(0.5 * np.sin(2 * np.pi * 1_000 * time) * (time > seconds / 2), RATE)
    assert len(power) <= 2048
    assert np.argmax(power[-1]) / (power.shape[1] - 1) * RATE / 2 == 1_000
    assert power[-1].max() == pytest.approx(0.25, rel=0.01)
    assert np.mean(power.max(axis=1) > 0.1) == pytest.approx(0.5, abs=0.01)


def test_picture_does_not_depend_on_block_sizes():
    audio = np.random.default_rng(0).standard_normal(20 * RATE)
    np.testing.assert_allclose(power_of(audio, 101), power_of(audio, len(audio)), rtol=1e-4)
