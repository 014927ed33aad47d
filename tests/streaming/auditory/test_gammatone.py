import math

import numpy as np
import pytest
import scipy.signal
import signals
from graphs import write_model

import voxsieve
from voxsieve.models import units
from voxsieve.streaming.auditory.gammatone import CENTRES_HZ, unpack

TIME = np.arange(16_000) / 16_000


def tone(hz, sample_rate=16_000):
    return (0.3 * np.sin(2 * np.pi * hz * np.arange(sample_rate) / sample_rate)).astype(np.float32)


def constant_model(path, threshold):
    options = {"filterbank": "gammatone", "features": "auditory:context", "look_ahead_frames": 1}
    return voxsieve.load(write_model(path, threshold=threshold, shape=(60, 64), **options))


@pytest.fixture(scope="module")
def keep_all(tmp_path_factory):
    return constant_model(tmp_path_factory.mktemp("models") / "all.onnx", -math.inf)


def test_the_channels_span_50_to_8000_hz_in_equal_steps_of_bandwidth():
    assert CENTRES_HZ[[0, -1]] == pytest.approx([50, 8000])
    steps = np.diff(CENTRES_HZ) / (24.7 + 0.108 * CENTRES_HZ[:-1])
    assert steps == pytest.approx(steps[0], rel=0.01)


@pytest.mark.parametrize("channel", [8, 20, 35, 50])
def test_a_channel_has_the_response_of_scipys_gammatone_filter(channel):
    impulse = np.resize(np.float32([1e-8, -1e-8]), 32_000)  # Digital silence would cut it short.
    impulse[24_000] = 1
    ours = unpack(np.concatenate(list(units.analyze(impulse)))[:, 0])[0][..., channel].ravel()
    theirs, _ = scipy.signal.gammatone(CENTRES_HZ[channel], "fir", numtaps=4000, fs=16_000)
    ours, theirs = (abs(np.fft.rfft(response, 32_000)) for response in (ours, theirs))
    np.testing.assert_allclose(ours, theirs, atol=0.02)


@pytest.mark.parametrize("hz", [50, 70, 100, 150, 220, 1000, 3500, 7000, 7950])
def test_a_mask_of_ones_gives_each_frequency_back(keep_all, hz):
    out = voxsieve.denoise(tone(hz), 16_000, model=keep_all)
    assert signals.snr_db(tone(hz)[4000:-1000], out[4000:-1000]) > 30


@pytest.mark.parametrize("sample_rate", [8_000, 11_025, 16_000, 22_050, 44_100, 48_000, 192_000])
def test_a_mask_of_ones_gives_all_of_the_band_back_at_any_rate(keep_all, sample_rate):
    audio = np.random.default_rng(0).normal(0, 0.1, sample_rate // 2).astype(np.float32)
    assert signals.snr_db(audio, voxsieve.denoise(audio, sample_rate, model=keep_all)) > 30
    limit_ms = 40 if sample_rate == 16_000 else 46
    assert keep_all.stream(sample_rate).delay_samples <= limit_ms * sample_rate / 1000


def test_a_mask_of_zeros_removes_what_is_above_8_khz_too(tmp_path):
    model = constant_model(tmp_path / "none.onnx", math.inf)
    assert not voxsieve.denoise(tone(12_000, 48_000), 48_000, model=model).any()


def test_the_ideal_mask_parts_two_tones():
    low, high = tone(500), tone(3000)
    mask = units.ideal_mask(low, high)
    assert signals.snr_db(low[800:-800], units.resynthesize(low + high, mask)[800:-800]) > 30


def test_a_mask_acts_at_the_time_of_its_units():
    mask = np.zeros((100, 64))
    mask[40:60] = 1  # From the middle of the frame before the first, to that of the last.
    power = units.resynthesize(tone(4000), mask) ** 2
    assert np.average(TIME, weights=power) == pytest.approx(0.495, abs=0.002)


@pytest.mark.parametrize(("criterion_db", "kept"), [(-6, True), (5.5, True), (6.5, False)])
def test_the_local_criterion_is_the_ratio_that_speech_must_pass(criterion_db, kept):
    noise = signals.noise(0.5, 16_000)
    assert (units.ideal_mask(2 * noise, noise, criterion_db) == kept).all()
