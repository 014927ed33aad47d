"""`voxsieve train recurrent`, from recordings to a model file."""

import signal
import subprocess
import sys
import time

import numpy as np
import onnx
import pytest
import signals
import torch
from rich.progress import Progress

import voxsieve
from voxsieve.cli import main
from voxsieve.models.bundled import locate
from voxsieve.models.material import read_material
from voxsieve.models.recurrent.batches import FEATURES, FILTERBANK
from voxsieve.models.recurrent.graph import export, rebuild
from voxsieve.models.recurrent.lessons import REHEARSED_STREAMS, Refresher
from voxsieve.models.recurrent.loss import listen, voice_activity
from voxsieve.models.recurrent.network import SPEC, Network
from voxsieve.models.recurrent.trainer import Listener
from voxsieve.streaming.classifier import Classifier


def command(audio, output, minutes):
    paths = ["--speech", audio / "speech", "--noise", audio / "noise", "-o", output]
    return ["train", "recurrent", *map(str, paths), "--minutes", str(minutes)]


def features_of(samples):
    frames = samples.reshape(-1, 1, 160)
    units = FILTERBANK.analyze(frames, np.zeros((1, FILTERBANK.analysis_state_size), np.float32))
    return FEATURES.extract(units, np.zeros((1, FEATURES.state_size), np.float32))


def assert_same_decisions(model_file, network, features):
    state = np.zeros((1, network.state_size), np.float32)
    with torch.no_grad():
        mask, voice, _ = network(torch.from_numpy(features), torch.from_numpy(state))
    exported_mask, probability = Classifier(model_file).predict(features, state)
    assert mask.std() > 0.05
    assert np.abs(exported_mask - mask.numpy()).mean() < 0.01
    assert np.abs(probability - voice.sigmoid().numpy()).mean() < 0.01


def test_a_killed_run_resumes_and_learns(training_audio, tmp_path, capsys):
    output = tmp_path / "mine.onnx"
    checkpoint = tmp_path / "mine.onnx.checkpoint"
    assert main(command(training_audio, output, 0.05)) == 0
    first = voxsieve.load(output).spec.training["steps"]

    saved_at = checkpoint.stat().st_mtime_ns
    with subprocess.Popen(
        [sys.executable, "-m", "voxsieve", *command(training_audio, output, 9)]
    ) as run:
        while checkpoint.stat().st_mtime_ns == saved_at and run.poll() is None:
            time.sleep(0.05)
        run.kill()
    assert run.returncode == -signal.SIGKILL

    capsys.readouterr()
    assert main(command(training_audio, output, 0.2)) == 0
    assert "Resuming" in capsys.readouterr().err
    assert voxsieve.load(output).spec.training["steps"] > first
    speech, noise = signals.speech(4, 16_000, 7), 3 * signals.noise(4, 16_000, 7)
    cleaned = voxsieve.denoise(speech + noise, 16_000, model=output)
    assert signals.snr_db(speech, cleaned) > signals.snr_db(speech, speech + noise) + 3

    finished = output.read_bytes()
    assert main(command(training_audio, output, 0.2)) == 0
    assert output.read_bytes() == finished
    assert main([*command(training_audio, output, 0.3), "--from", "default"]) == 1
    output.unlink()
    assert main(command(training_audio, output, 0.2)) == 0
    assert voxsieve.load(output).spec.training["steps"] > first


@pytest.mark.parametrize("extra", [[], ["--no-rehearsal"]])
def test_a_run_can_start_from_a_model_file(training_audio, tmp_path, capsys, extra):
    assert (
        main(
            [*command(training_audio, tmp_path / "tuned.onnx", 0.001), "--from", "default", *extra]
        )
        == 0
    )
    assert "before: PESQ" in capsys.readouterr().err
    noisy = signals.noisy(2, 16_000)
    tuned = voxsieve.denoise(noisy, 16_000, model=tmp_path / "tuned.onnx")
    assert signals.snr_db(voxsieve.denoise(noisy, 16_000), tuned) > 25


def test_in_made_up_noise_fine_tuning_aims_at_what_the_original_does(training_audio):
    material = read_material(
        [training_audio / "speech"], [training_audio / "noise"], [], [], Progress(disable=True)
    )
    original = rebuild(locate("default").read_bytes())
    batch, voice = Refresher(material, original, np.random.default_rng(0)).draw()
    with torch.no_grad():
        mask, logit = Listener(original)(batch)
    heard = listen(batch.units, mask)
    errors = (heard - batch.speech[:, : heard.shape[1]]).norm(dim=1) / heard.norm(dim=1)
    assert errors[-REHEARSED_STREAMS:].max() < 0.02 < errors[:-REHEARSED_STREAMS].median()
    assert (logit.sigmoid() - voice)[:, -REHEARSED_STREAMS:].abs().mean() < 0.01


def test_rumble_in_a_pause_is_not_labelled_as_speech():
    time = np.arange(16_000) / 16_000
    talker = 0.3 * np.sin(2 * np.pi * 35 * time) + 0.1 * np.sin(2 * np.pi * 700 * time) * (
        time < 0.5
    )
    voice = voice_activity(torch.tensor(talker[None], dtype=torch.float32))[:, 0]
    assert voice.tolist() == [1] * 58 + [0] * 42


def test_the_torch_module_is_rebuilt_from_the_model_file_alone():
    model_file = locate("default").read_bytes()
    assert_same_decisions(model_file, rebuild(model_file), features_of(signals.noisy(3, 16_000)))


def test_an_export_is_batched_int8_and_decides_as_its_network_does():
    torch.manual_seed(0)
    network, features = Network(48, 3), features_of(signals.noisy(3, 16_000))
    model_file = export(network, SPEC, torch.from_numpy(features))
    assert_same_decisions(model_file, network, features)
    assert_same_decisions(model_file, rebuild(model_file), features)

    graph = onnx.load_model_from_string(model_file).graph
    assert graph.input[0].type.tensor_type.shape.dim[1].dim_param == "streams"
    weights = [onnx.numpy_helper.to_array(t) for t in graph.initializer if "/weight" in t.name]
    assert {(w.dtype.name, np.abs(w).max()) for w in weights} == {("int8", 63)}


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (["--minutes", "0"], "--minutes"),
        (["--speech", "{audio}/missing"], "does not exist"),
        (["--noise", "{audio}/speech"], "both as speech and as noise"),
        (["--speech", "{audio}/speech/b.txt"], "not an audio"),
        (["--hold-out", "{audio}/noise"], "too little noise"),
        (["--from", "{audio}/speech/b.txt"], "cannot use the model"),
        (["--from", "{audio}/a.onnx", "-o", "{audio}/a.onnx"], "the model to start from"),
        (["-o", "{audio}/nowhere/mine.onnx"], "existing folder"),
        (["-o", "{audio}/noise/fan.wav", "--overwrite"], "must end in .onnx"),
    ],
)
def test_a_bad_request_is_named_before_training(training_audio, tmp_path, capsys, extra, cause):
    extra = [word.format(audio=training_audio) for word in extra]
    assert main([*command(training_audio, tmp_path / "mine.onnx", 1), *extra]) == 1
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "advice"), [("mine.onnx", "--overwrite"), ("mine.onnx.checkpoint", "Delete it")]
)
def test_a_file_in_the_way_is_kept(training_audio, tmp_path, capsys, name, advice):
    (tmp_path / name).write_bytes(b"precious")
    assert main(command(training_audio, tmp_path / "mine.onnx", 1)) == 1
    assert advice in capsys.readouterr().err
    assert (tmp_path / name).read_bytes() == b"precious"
