"""`voxsieve train svm`, from recordings to a model file."""

import numpy as np
import pytest
import signals
import soundfile

import voxsieve
from voxsieve import extras
from voxsieve.cli import main
from voxsieve.models.svm import machines, run
from voxsieve.models.unit_scores import Truth, own_mask


@pytest.fixture
def train(training_audio, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "SCORING_FRAMES", 200)
    monkeypatch.setattr(machines, "GAMMAS", [1])

    def train(*options, speech=training_audio / "speech"):
        paths = ["--speech", speech, "--noise", training_audio / "noise", "-o", tmp_path / "a.onnx"]
        return main(["train", "svm", *map(str, paths), *options])

    return train


def test_a_trained_model_finds_the_speech(train, tmp_path, capsys):
    assert train("--audio-minutes", "0.4", "--support-vectors", "48", "--variety", "0.3") == 0
    assert "HIT-FA" in capsys.readouterr().err
    model = voxsieve.load(tmp_path / "a.onnx")
    speech, noisy = signals.speech(3, 16_000, 7), signals.noisy(3, 16_000, 7)
    out = voxsieve.denoise(noisy, 16_000, model=model)
    assert signals.snr_db(speech, out) > signals.snr_db(speech, noisy) + 3
    assert Truth(speech, noisy).judge_audio(out).scores()["hit_minus_fa"] > 65


def test_the_papers_recipe_gives_a_binary_mask_from_its_90_values(train, tmp_path, monkeypatch):
    monkeypatch.setattr(machines, "COSTS", [1])
    assert train("--recipe", "paper", "--audio-minutes", "0.05") == 0
    model = voxsieve.load(tmp_path / "a.onnx")
    assert model.engine_for(16_000).features.count == 90
    assert model.delay_ms < 30
    assert model.graph.count(b"SVMClassifier") > 40
    assert set(np.unique(own_mask(model, signals.noisy(0.5, 16_000)))) == {0, 1}


def test_auto_chooses_among_the_candidates(train, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(run, "CANDIDATES", "frame-ams,context")
    monkeypatch.setattr(run, "SELECTION_CHANNELS", slice(None, None, 16))
    assert train("--features", "auto", "--audio-minutes", "0.1", "--support-vectors", "16") == 0
    names = voxsieve.load(tmp_path / "a.onnx").spec.features.removeprefix("auditory:")
    assert "context" in names
    assert f"Chose --features {names}," in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--features", "mfcc", "lpc"], "no feature named 'lpc'"),
        (["--features", "auto,mfcc"], "no feature named 'auto'"),
        (["--support-vectors", "0"], "--support-vectors must be"),
        (["--snr-db", "nan"], "--snr-db must be"),
        (["--pitch", "praat"], "is for the feature `pitch`"),
        (["-o", "/proc/a.onnx"], "cannot write /proc/a.onnx"),
        (["--variety", "2"], "--variety must be"),
        (["--seed", "-1"], "--seed must be"),
    ],
)
def test_a_bad_option_is_named_before_any_audio_is_read(train, capsys, options, cause):
    assert train(*options, speech="nowhere") == 1
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    "audio",
    [
        np.zeros(160_000),
        np.eye(1, 160_000, 999)[0] / 2,
        np.resize([3e-5, 0, -3e-5], 160_000),
        signals.speech(2, 16_000),
    ],
)
def test_silent_or_short_speech_is_refused(train, tmp_path, capsys, audio):
    soundfile.write(tmp_path / "a.wav", audio, 16_000)
    assert train(speech=tmp_path / "a.wav") == 1
    assert "too little speech" in capsys.readouterr().err


def test_only_praats_pitch_needs_its_extra(train, monkeypatch, capsys):
    monkeypatch.setattr(extras, "find_spec", lambda name: None if name == "parselmouth" else name)
    assert train("--recipe", "paper") == 1
    assert 'pip install ".[praat]"' in capsys.readouterr().err
    assert train("--recipe", "paper", "--features", "gfcc", speech="nowhere") == 1
    assert "nowhere does not exist" in capsys.readouterr().err


def test_an_existing_model_survives_a_refusal_and_an_interruption(train, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    (tmp_path / "a.onnx").write_bytes(b"earlier")
    monkeypatch.setattr(machines, "tune", interrupt)
    assert train() == 1
    assert train("--overwrite", "--audio-minutes", "0.05") == 130
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]
