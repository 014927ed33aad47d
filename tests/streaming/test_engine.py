"""The signal path, isolated by models whose mask is known."""

import numpy as np
import pytest
import scipy.signal
import signals
from graphs import write_model

import voxsieve
from voxsieve.streaming.spec import Spec
from voxsieve.streaming.stft import Stft


def tone(hz, seconds, sample_rate=16_000):
    return np.sin(2 * np.pi * hz * np.arange(int(seconds * sample_rate)) / sample_rate)


@pytest.mark.parametrize("sample_rate", [8_000, 16_000, 22_050, 48_000])
def test_a_mask_of_ones_with_look_ahead_gives_the_input_back(look_ahead_model_path, sample_rate):
    audio = sum(0.1 * tone(hz, 4, sample_rate) for hz in (310, 1234, 3456))
    out = voxsieve.denoise(audio, sample_rate, model=look_ahead_model_path)
    assert signals.snr_db(audio, out) > 40
    settled = slice(3 * sample_rate, -sample_rate // 10)  # The offset filter is at its slowest.
    assert signals.snr_db(audio[settled], out[settled]) > 60


def test_look_ahead_adds_its_frames_to_the_delay(look_ahead_model_path):
    stream = voxsieve.load(look_ahead_model_path).stream(16_000)
    assert (stream.hop_samples, stream.delay_samples) == (256, 1023 + 2 * 256)


def test_with_look_ahead_a_mask_acts_on_earlier_units(tmp_path):
    """A gate for loud units lets out the faint tone just before them, if it sees ahead."""
    gap = np.zeros(8000)
    audio = np.concatenate([tone(1000, 0.1), gap, 1e-3 * tone(1000, 0.1), tone(1000, 0.1)]) / 2
    lead_in = slice(-1600 - 640, -1600 - 320)
    for frames, kept in [(0, False), (5, True)]:
        path = write_model(tmp_path / "gate.onnx", threshold=1.5, look_ahead_frames=frames)
        out = voxsieve.denoise(audio, 16_000, model=path)
        assert (out[lead_in].std() > 0.5 * audio[lead_in].std()) == kept


def test_spectra_match_scipy():
    stft = Stft(Spec("test", "stft", "levels", 16_000, 160, 320), 16_000)
    hops = np.random.default_rng(0).normal(0, 0.1, (20, 1, 160)).astype(np.float32)
    hops -= hops.mean(axis=-1, keepdims=True)  # Leaves the offset filter nothing to do.
    units = stft.analyze(hops, np.zeros((1, stft.analysis_state_size), np.float32))
    window = scipy.signal.windows.cosine(320)
    reference = scipy.signal.ShortTimeFFT(window, 160, 16_000, phase_shift=None).stft(hops.ravel())
    np.testing.assert_allclose(units[:, 0], reference.T[:20], atol=1e-4)


@pytest.mark.parametrize("decibels", [3, 12, 40])
def test_the_limit_is_the_reduction_of_a_mask_of_zeros(tmp_path, decibels):
    path, audio = write_model(tmp_path / "none.onnx", threshold=100), signals.noisy(0.5, 48_000)
    out = voxsieve.denoise(audio, 48_000, model=path, max_reduction_db=decibels)
    np.testing.assert_allclose(out, audio * 10 ** (-decibels / 20), atol=1e-7)


def test_a_new_limit_glides_in(tmp_path):
    model = voxsieve.load(write_model(tmp_path / "none.onnx", threshold=100))
    stream, steady = model.stream(16_000, max_reduction_db=0), np.ones(1600, np.float32)
    outputs = [stream.process(steady)]
    for decibels in (np.inf, 0):
        stream.max_reduction_db = decibels
        outputs.append(stream.process(steady))
    assert [out[-1] for out in outputs] == [1, 0, 1]
    assert np.abs(np.diff(np.concatenate(outputs)[stream.delay_samples :])).max() < 0.002


def test_integers_saturate_and_never_wrap(tmp_path):
    """Taking the harmonics off a full-scale square wave leaves a sine that is a quarter larger."""
    square = np.where(tone(500, 1) >= 0, 32767, -32768).astype(np.int16)
    path = write_model(tmp_path / "gate.onnx", threshold=2.7)
    floats = voxsieve.denoise(square / 32768, 16_000, model=path)
    assert floats.max() > 1.1
    expected = np.clip(np.round(floats * 32768), -32768, 32767)
    np.testing.assert_array_equal(voxsieve.denoise(square, 16_000, model=path), expected)
