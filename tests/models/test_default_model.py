"""What users hear from the bundled model."""

from pathlib import Path

import numpy as np
import pytest
import signals
import soundfile
import soxr

import voxsieve
from voxsieve.models.bundled import locate
from voxsieve.models.evaluation import recorded_cases
from voxsieve.models.pairs import Pair
from voxsieve.models.scoring import Scores, score, score_model
from voxsieve.streaming.media.reader import read_audio

SAMPLES = Path(__file__).parents[2] / "samples"


def sample(sample_rate):
    sides = [
        soundfile.read(SAMPLES / f"{name}.flac", dtype="float32") for name in ("clean", "noisy")
    ]
    return [soxr.resample(audio, rate, sample_rate) for audio, rate in sides]


def above_8_khz(audio, sample_rate=48_000):
    spectrum = np.fft.rfft(audio)
    spectrum[: len(audio) * 8_300 // sample_rate] = 0
    return np.fft.irfft(spectrum, len(audio))


def gain_db(before, after):
    return 20 * np.log10(after.std() / before.std())


def test_it_is_under_3_mb():
    assert locate("default").stat().st_size < 3e6


@pytest.mark.parametrize(("name", "least_pesq"), [("voicebank", 2.50), ("dns", 2.30)])
def test_it_reaches_its_scores_on_public_recordings(shared, model, name, least_pesq):
    folder = shared / "corpus/dev" / name
    cases = recorded_cases(folder / "clean", folder / "noisy")
    pairs = [pair for case in cases for pair in case()]
    before = Scores.mean(score(pair, pair.noisy) for pair in pairs)
    after = Scores.mean(score_model(pair, model) for pair in pairs)
    assert after.pesq >= least_pesq
    assert after.stoi >= before.stoi
    assert after.si_sdr_db >= before.si_sdr_db


@pytest.mark.parametrize("sample_rate", [8_000, 16_000, 44_100])
def test_large_cleans_with_the_same_delay(model, sample_rate):
    large, (clean, noisy) = voxsieve.load("large"), sample(sample_rate)
    cleaned = voxsieve.denoise(noisy, sample_rate, model=large)
    assert signals.snr_db(clean, cleaned) > signals.snr_db(clean, noisy) + 5
    assert large.stream(sample_rate).delay_samples == model.stream(sample_rate).delay_samples


@pytest.mark.parametrize("sample_rate", [8_000, 11_025, 16_000, 22_050, 35_467, 44_100, 192_000])
def test_it_cleans_at_any_rate(sample_rate):
    clean, noisy = sample(sample_rate)
    cleaned = voxsieve.denoise(noisy, sample_rate)
    assert signals.snr_db(clean, cleaned) > signals.snr_db(clean, noisy) + 5
    pause = slice(sample_rate // 5, sample_rate * 2 // 5)
    assert gain_db(noisy[pause], cleaned[pause]) < -18


def test_clean_speech_passes_unharmed():
    clean, _ = sample(16_000)
    assert signals.snr_db(clean, voxsieve.denoise(clean, 16_000)) > 20


@pytest.mark.parametrize("gain", [1e-2, 1e-4, 8])
def test_the_level_makes_no_difference(gain):
    _, noisy = sample(48_000)
    scaled = voxsieve.denoise(noisy * gain, 48_000) / gain
    assert signals.snr_db(voxsieve.denoise(noisy, 48_000), scaled) > 35


@pytest.mark.parametrize("offset", [0.02, -0.3])
def test_an_offset_makes_no_difference(offset):
    _, noisy = sample(16_000)
    shifted = voxsieve.denoise(noisy + offset, 16_000)
    assert abs(shifted.mean()) < 0.05 * abs(offset)
    assert signals.snr_db(voxsieve.denoise(noisy, 16_000), shifted - shifted.mean()) > 35


def test_it_sounds_the_same_after_ten_minutes():
    clean, noisy = sample(16_000)
    last = voxsieve.denoise(np.tile(noisy, 90), 16_000)[-len(noisy) :]
    assert (
        signals.snr_db(clean, last) > signals.snr_db(clean, voxsieve.denoise(noisy, 16_000)) - 0.5
    )


def test_speech_probability_follows_the_talker(model):
    clean, noisy = (side[:96_000].reshape(-1, 160) for side in sample(16_000))
    stream, probabilities = model.stream(16_000), []
    for frame in noisy:
        stream.process(frame)
        probabilities.append(stream.speech_probability)
    probabilities = np.array(probabilities)
    assert probabilities[clean.std(axis=1) > 0.05].mean() > 0.9
    assert probabilities[10:45].mean() < 0.2
    stream.process(np.zeros(16_000))
    assert stream.speech_probability < 0.1


def test_above_8_khz_speech_stays_and_noise_goes(shared):
    kept, errors = [], []
    for path in sorted((shared / "corpus/dev/speech48k").glob("*.flac")):
        speech = np.pad(soundfile.read(path, dtype="float32")[0], (24_000, 0))
        treble = above_8_khz(speech)
        kept.append(gain_db(treble, above_8_khz(voxsieve.denoise(speech, 48_000))))
        hiss = np.random.default_rng(0).normal(0, speech.std() / 10, len(speech))
        out = above_8_khz(voxsieve.denoise(speech + hiss, 48_000))
        assert gain_db(above_8_khz(hiss)[9_600:22_000], out[9_600:22_000]) < -20
        errors.append(gain_db(above_8_khz(hiss), out - treble))
    assert np.mean(kept) > -1.5
    assert np.mean(errors) < -10


@pytest.mark.parametrize("start_seconds", [0, 1])
def test_a_whine_above_8_khz_goes_even_under_speech(start_seconds):
    speech, _ = sample(48_000)
    time = np.arange(len(speech)) / 48_000
    whine = 0.003 * np.sin(2 * np.pi * 12_345 * time) * (time >= start_seconds)
    out, later = voxsieve.denoise(speech + whine, 48_000), time >= 3 * start_seconds
    assert out[later] @ whine[later] / (whine[later] @ whine[later]) < 0.1


def test_every_way_of_saving_a_recording_is_cleaned_as_well(shared, model):
    def pesq_gain(path):
        audio, rate = read_audio(path)
        noisy = audio[:, audio.std(axis=0).argmax()]
        reference = soxr.resample(clean, 16_000, rate)
        length = min(len(noisy), len(reference))
        pair = Pair(path.name, reference[:length], noisy[:length], rate)
        return score_model(pair, model).pesq - score(pair, pair.noisy).pesq

    clean, _ = soundfile.read(shared / "corpus/dev/voicebank/clean/p232_020.flac", dtype="float32")
    gains = {path.name: pesq_gain(path) for path in (shared / "formats/saved").iterdir()}
    assert min(gains.values()) > 0.25
    for name in ("dc-offset.wav", "very-quiet.wav", "studio-24bit-stereo.wav", "mac.aiff"):
        assert gains[name] == pytest.approx(gains["reference.flac"], abs=0.1)
