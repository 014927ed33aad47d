"""`voxsieve train recurrent`, from recordings to a model file."""

import signal
import subprocess
import sys
import time

import numpy as np
import onnx
import pytest
import signals
import soundfile
import torch

import voxsieve
from voxsieve.cli import main
from voxsieve.models.bundled import locate
from voxsieve.models.recurrent.batches import FILTERBANK
from voxsieve.models.recurrent.graph import build, export, rebuild
from voxsieve.models.recurrent.loss import Loss
from voxsieve.streaming.classifier import Classifier
from voxsieve.streaming.model import Model


@pytest.fixture(scope="module")
def audio(tmp_path_factory):
    """Folders as people keep them: mixed rates and formats, a silent file and a transcript."""
    root = tmp_path_factory.mktemp("audio")
    for folder in ("speech", "noise"):
        (root / folder).mkdir()
    soundfile.write(root / "speech/a.flac", signals.speech(4, 22_050, 1), 22_050)
    soundfile.write(root / "speech/b.wav", signals.speech(8, 16_000, 2), 16_000)
    soundfile.write(root / "speech/silent.wav", np.zeros(800), 8_000)
    (root / "speech/b.txt").write_text("A transcript.")
    soundfile.write(root / "noise/fan.wav", signals.noise(8, 48_000), 48_000)
    return root


def command(audio, output, minutes):
    paths = ["--speech", audio / "speech", "--noise", audio / "noise", "-o", output]
    return ["train", "recurrent", *map(str, paths), "--minutes", str(minutes)]


def units_of(samples):
    frames = samples.reshape(-1, 1, 160)
    return FILTERBANK.analyze(frames, np.zeros((1, FILTERBANK.analysis_state_size), np.float32))


def features_of(samples, network):
    state = np.zeros((1, network.features.state_size), np.float32)
    return network.features.extract(units_of(samples), state)


def assert_same_decisions(model_file, network, features):
    state = np.zeros((1, network.state_size), np.float32)
    with torch.no_grad():
        mask, voice, _ = network(torch.from_numpy(features), torch.from_numpy(state))
    exported_mask, probability = Classifier(model_file).predict(features, state)
    assert np.abs(exported_mask - mask.numpy()).mean() < min(0.01, mask.std() / 10)
    assert np.abs(probability - voice.sigmoid().numpy()).mean() < 0.01


def test_a_killed_run_resumes_and_learns(audio, tmp_path, capsys):
    output = tmp_path / "mine.onnx"
    checkpoint = tmp_path / "mine.onnx.checkpoint"
    assert main(command(audio, output, 0.05)) == 0
    first = voxsieve.load(output).spec.training["steps"]

    saved_at = checkpoint.stat().st_mtime_ns
    with subprocess.Popen([sys.executable, "-m", "voxsieve", *command(audio, output, 9)]) as run:
        while checkpoint.stat().st_mtime_ns == saved_at and run.poll() is None:
            time.sleep(0.05)
        run.kill()
    assert run.returncode == -signal.SIGKILL

    capsys.readouterr()
    assert main(command(audio, output, 0.2)) == 0
    assert "Resuming" in capsys.readouterr().err
    assert voxsieve.load(output).spec.training["steps"] > first
    speech, noise = signals.speech(4, 16_000, 7), 3 * signals.noise(4, 16_000, 7)
    cleaned = voxsieve.denoise(speech + noise, 16_000, model=output)
    assert signals.snr_db(speech, cleaned) > signals.snr_db(speech, speech + noise) + 3

    finished = output.read_bytes()
    assert main(command(audio, output, 0.2)) == 0
    assert output.read_bytes() == finished
    assert main([*command(audio, output, 0.3), "--from", "default"]) == 1
    output.unlink()
    assert main(command(audio, output, 0.2)) == 0
    assert voxsieve.load(output).spec.training["steps"] > first


def test_a_run_can_start_from_a_model_file(audio, tmp_path):
    assert main([*command(audio, tmp_path / "tuned.onnx", 0.001), "--from", "default"]) == 0
    noisy = signals.noisy(2, 16_000)
    tuned = voxsieve.denoise(noisy, 16_000, model=tmp_path / "tuned.onnx")
    assert signals.snr_db(voxsieve.denoise(noisy, 16_000), tuned) > 25


def test_the_torch_module_is_rebuilt_from_the_model_file_alone():
    model_file = locate("default").read_bytes()
    network = rebuild(model_file)
    assert_same_decisions(model_file, network, features_of(signals.noisy(3, 16_000), network))


@pytest.mark.parametrize("sizes", [(48, 3), (48, 2, 16)])
def test_the_loss_hears_what_the_engine_plays(sizes):
    torch.manual_seed(0)
    network, noisy = build(*sizes), signals.noisy(1, 16_000)
    features = features_of(noisy, network)
    model_file = export(network, network.spec, torch.from_numpy(features))
    state = np.zeros((1, network.state_size), np.float32)
    mask, _ = Classifier(model_file).predict(features, state)
    units = torch.view_as_real(torch.from_numpy(np.pad(units_of(noisy), ((1, 0), (0, 0), (0, 0)))))
    heard = Loss().listen(units, torch.from_numpy(mask))[0].numpy()
    played = Model(model_file).stream(16_000, whole_frames=True).process(noisy)[160:]
    assert signals.snr_db(played, heard) > 50


@pytest.mark.parametrize("sizes", [(48, 3), (48, 2, 16)])
def test_an_export_is_batched_int8_and_decides_as_its_network_does(sizes):
    torch.manual_seed(0)
    network = build(*sizes)
    features = features_of(signals.noisy(3, 16_000), network)
    model_file = export(network, network.spec, torch.from_numpy(features))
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
def test_a_bad_request_is_named_before_training(audio, tmp_path, capsys, extra, cause):
    extra = [word.format(audio=audio) for word in extra]
    assert main([*command(audio, tmp_path / "mine.onnx", 1), *extra]) == 1
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "advice"), [("mine.onnx", "--overwrite"), ("mine.onnx.checkpoint", "Delete it")]
)
def test_a_file_in_the_way_is_kept(audio, tmp_path, capsys, name, advice):
    (tmp_path / name).write_bytes(b"precious")
    assert main(command(audio, tmp_path / "mine.onnx", 1)) == 1
    assert advice in capsys.readouterr().err
    assert (tmp_path / name).read_bytes() == b"precious"
