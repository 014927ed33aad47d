import numpy as np
import pytest
import signals

from voxsieve.clients.microphone.downmix import Downmix

RATE = 16_000


def mixed(*channels):
    downmix = Downmix(len(channels), RATE)
    audio = np.stack(channels, axis=1).astype(np.float32)
    return np.concatenate(
        [downmix.process(block) for block in audio.reshape(-1, 160, len(channels))]
    )


@pytest.fixture(scope="module")
def voice():
    return signals.speech(2, RATE)


@pytest.mark.parametrize("gains", [(1,), (1, 0), (0, 1), (1, 1), (1, -1), (0, 0, 1, 0)])
def test_a_voice_keeps_its_level_whichever_channels_it_fills(voice, gains):
    hiss = np.random.default_rng(0).normal(0.01, 1e-4, (len(gains), len(voice)))
    out = mixed(*(gain * voice + own for gain, own in zip(gains, hiss, strict=True)))[RATE // 2 :]
    assert signals.snr_db(voice[RATE // 2 :], out - out.mean()) > 30


def test_two_talkers_on_two_channels_are_both_kept(voice):
    other = 0.5 * signals.speech(2, RATE, seed=1)
    np.testing.assert_allclose(mixed(voice, other)[RATE:], (voice + other)[RATE:] / 2, atol=1e-6)


def test_a_channel_that_comes_alive_makes_no_click():
    hum = 0.5 * np.cos(2 * np.pi * 50 * np.arange(RATE) / RATE)
    late = 0.5 * np.sin(2 * np.pi * 70 * np.arange(RATE) / RATE) * (np.arange(RATE) > RATE / 2)
    out = mixed(hum, late)
    np.testing.assert_allclose(out[-1000:], (hum + late)[-1000:] / 2, atol=1e-6)
    assert np.abs(np.diff(out)).max() < 0.02
