"""The bundled `svm` model."""

import tracemalloc

import numpy as np
import pytest
import scipy.signal
import signals
import soundfile

import voxsieve
from voxsieve.models.bundled import locate
from voxsieve.models.pairs import Pair
from voxsieve.models.scoring import score


def test_it_is_small_and_at_most_40_ms_late():
    assert locate("svm").stat().st_size < 10e6
    assert voxsieve.load("svm").delay_ms <= 40


def test_a_stream_holds_under_650_kb():
    model, chunk = voxsieve.load("svm"), signals.noisy(0.02, 48_000)
    voxsieve.process_many([model.stream(48_000) for _ in range(2)], [chunk] * 2)
    tracemalloc.start()
    streams = [model.stream(48_000) for _ in range(5)]
    voxsieve.process_many(streams, [chunk] * 5)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 100_000 < held / 5 < 650_000


def test_the_level_of_the_input_does_not_matter():
    noisy = signals.noisy(1, 16_000)
    loud, quiet = (voxsieve.denoise(noisy * g, 16_000, model="svm") / g for g in (3, 3e-4))
    assert signals.snr_db(loud, quiet) > 30


def test_a_bang_is_forgotten_within_two_seconds():
    speech, noisy = signals.speech(5, 16_000) / 20, signals.noisy(5, 16_000) / 20
    banged = noisy.copy()
    banged[16_000:19_200] += np.random.default_rng(0).uniform(-0.9, 0.9, 3200)
    calm, after = (
        signals.snr_db(speech[52_000:], voxsieve.denoise(own, 16_000, model="svm")[52_000:])
        for own in (noisy, banged)
    )
    assert after > calm - 1.5


def test_the_speech_probability_follows_speech_and_is_low_when_muted():
    stream, audio = voxsieve.load("svm").stream(16_000), signals.noise(3, 16_000)
    audio[16_000:32_000] += signals.speech(1, 16_000)
    audio[44_000:] = 0
    heard = []
    for chunk in np.split(audio, 300):
        stream.process(chunk)
        heard.append(stream.speech_probability)
    assert np.median(heard[115:195]) > 0.75
    assert np.median(heard[215:270]) < 0.35
    assert max(heard[280:]) < 0.1


@pytest.mark.parametrize("sample_rate", [8_000, 16_000, 48_000])
def test_it_improves_a_talker_that_it_never_heard(shared, sample_rate):
    clean = soundfile.read(min((shared / "corpus/dev/speech").rglob("*.flac")), 64_000)[0]
    noise = soundfile.read(shared / "corpus/papers/noise/unseen/n5_fan.flac", len(clean))[0]
    noisy = clean + noise * clean.std() / noise.std()
    clean, noisy = (scipy.signal.resample_poly(s, sample_rate, 16_000) for s in (clean, noisy))
    pair = Pair("fan", clean.astype(np.float32), noisy.astype(np.float32), sample_rate)
    before = score(pair, pair.noisy)
    after = score(pair, voxsieve.denoise(pair.noisy, sample_rate, model="svm"))
    assert after.pesq > before.pesq
    assert after.stoi > before.stoi
    assert after.si_sdr_db > before.si_sdr_db + 4
