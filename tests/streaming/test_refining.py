"""The filterbank that corrects phase, and its features, against plain complex arithmetic."""

import numpy as np
import pytest
import signals

from voxsieve.streaming.refining import Phases, RefiningStft
from voxsieve.streaming.spec import Spec
from voxsieve.streaming.stft import Stft

SPEC = Spec("recurrent", "refining-stft", "phases", 16_000, 160, 320)


def zeros(size):
    return np.zeros((1, size), np.float32)


def analyze(bank, samples):
    frames = samples.astype(np.float32).reshape(-1, 1, bank.hop_samples)
    return bank.analyze(frames, zeros(bank.analysis_state_size))


@pytest.mark.parametrize("sample_rate", [8_000, 16_000, 48_000])
def test_each_unit_is_mixed_with_its_last_before_the_gain(sample_rate):
    bank, plain = RefiningStft(SPEC, sample_rate), Stft(SPEC, sample_rate)
    units = analyze(bank, signals.noisy(0.3, sample_rate))
    rows = np.random.default_rng(0).random((len(units), 1, 4, 161), np.float32)

    bins = min(units.shape[2], 161)
    now = units[..., :bins]
    last = np.concatenate([0 * now[:1], now[:-1]]) * (-1) ** np.arange(bins)
    turn, real, imaginary = np.moveaxis(4 * rows[:, :, 1:, :bins] - 2, 2, 0)
    mixed = units.copy()
    mixed[..., :bins] = now * (1 + 1j * turn) + last * (real + 1j * imaginary)
    expected = plain.synthesize(mixed, rows[:, :, 0].copy(), zeros(plain.synthesis_state_size))

    out = bank.synthesize(units, rows.reshape(len(units), 1, -1), zeros(bank.synthesis_state_size))
    np.testing.assert_allclose(out, expected, atol=1e-5)


@pytest.mark.parametrize("hz", [1000, 1010, 1040, 1050])
def test_the_phase_of_a_tone_tells_how_far_it_is_from_its_bin(hz):
    units = analyze(Stft(SPEC, 16_000), np.sin(2 * np.pi * hz * np.arange(3200) / 16_000))
    phases, nearest = Phases(161), round(hz / 50)
    cosine, sine = phases.extract(units, zeros(phases.state_size))[-1, 0, 4:6, nearest]
    turns_per_frame = (hz - 50 * nearest) / 100
    assert cosine + 1j * sine == pytest.approx(2 * np.exp(2j * np.pi * turns_per_frame), abs=0.01)
