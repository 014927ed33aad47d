import numpy as np
import pytest
import signals
import soundfile

from voxsieve.models import units
from voxsieve.models.svm.examples import mix, praat_periods
from voxsieve.streaming.auditory.features import AuditoryFeatures

TIME = np.arange(16_000) / 16_000


def buzz(hz, harmonics=range(1, 12)):
    """Starts after 0.2 s, since a sound that was always there is background."""
    phase = 2 * np.pi * np.cumsum(np.broadcast_to(hz, TIME.shape)) / 16_000
    hiss = np.random.default_rng(0).normal(0, 0.02, len(TIME))
    return (sum(np.sin(k * phase) / k**0.5 for k in harmonics) * (TIME > 0.2) + hiss).astype("f")


def agreement(speech, mixture):
    """The share of Praat's pitched frames tracked within 5%, and of its others called pitched."""
    truth, tracked = praat_periods(speech), units.tracked_periods(mixture)
    return np.mean((abs(tracked - truth) < 0.05 * truth)[truth > 0]), np.mean(
        tracked[truth == 0] > 0
    )


@pytest.mark.parametrize("hz", [72, 110, 175, 260, 420])
@pytest.mark.parametrize("lowest_harmonic", [1, 2])
def test_a_steady_pitch_is_found_even_without_its_fundamental(hz, lowest_harmonic):
    periods = units.tracked_periods(buzz(hz, range(lowest_harmonic, 12)))
    assert not periods[:18].any()
    np.testing.assert_allclose(periods[30:], 16_000 / hz, rtol=0.01)


def test_a_glide_is_followed():
    hz = 120 * 2**TIME
    periods = units.tracked_periods(buzz(hz))
    np.testing.assert_allclose(periods[30:], 16_000 / hz[::160][30:], rtol=0.02)


def test_two_pitches_at_once_are_both_found():
    blocks = units.describe(buzz(130) + buzz(205), AuditoryFeatures(64, "periods"))
    periods = np.sort(np.concatenate(list(blocks))[30:, :, 0])
    assert np.isclose(periods, [16_000 / 205, 16_000 / 130], rtol=0.03).all(axis=1).mean() > 0.8


def test_the_tracker_agrees_with_praat_on_a_synthesized_voice_in_noise():
    right, false = agreement(*mix(signals.speech(4, 16_000), signals.noise(4, 16_000), 10))
    assert right > 0.8
    assert false < 0.15


@pytest.mark.parametrize(("snr_db", "least"), [(60, 0.85), (0, 0.7)])
@pytest.mark.parametrize("talker", ["female1", "male1"])
def test_the_tracker_agrees_with_praat_on_real_speech(shared, talker, snr_db, least):
    papers = shared / "corpus/papers"
    files = sorted((papers / "talkers" / talker / "test").iterdir())[:3]
    speech = np.concatenate([soundfile.read(file, dtype="float32")[0] for file in files])
    noise, _ = soundfile.read(papers / "noise/unseen/n5_fan.flac", len(speech), dtype="float32")
    right, false = agreement(*mix(speech, noise, snr_db))
    assert right > least
    assert false < 0.25
