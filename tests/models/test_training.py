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
from rich.progress import Progress

import voxsieve
from voxsieve.cli import main
from voxsieve.models.bundled import locate
from voxsieve.models.material import read_material
from voxsieve.models.recurrent.bands import BandNetwork, build
from voxsieve.models.recurrent.batches import FILTERBANK
from voxsieve.models.recurrent.graph import export, rebuild
from voxsieve.models.recurrent.lessons import REHEARSED_STREAMS, Refresher
from voxsieve.models.recurrent.loss import listen, voice_activity
from voxsieve.models.recurrent.trainer import Listener
from voxsieve.streaming.classifier import Classifier
from voxsieve.streaming.model import Model


def command(audio, output, minutes):
    paths = ["--speech", audio / "speech", "--noise", audio / "noise", "-o", output]
    return ["train", "recurrent", *map(str, paths), "--minutes", str(minutes)]


def untrained(sizes):
    """With random weights also where training starts from zeros."""
    torch.manual_seed(0)
    network = build(*sizes)
    for parameter in network.parameters():
        if not parameter.any():
            torch.nn.init.normal_(parameter, std=0.1)
    return network


def units_of(samples):
    state = np.zeros((1, FILTERBANK.analysis_state_size), np.float32)
    return FILTERBANK.analyze(samples.reshape(-1, 1, 160), state)


def features_of(samples, network):
    units = units_of(samples)
    return network.features.extract(units, np.zeros((1, network.features.state_size), np.float32))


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


@pytest.mark.parametrize("extra", [["--no-rehearsal"], ["--large"]])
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


def test_a_grown_run_resumes_without_being_told_to_grow(training_audio, tmp_path):
    output = tmp_path / "mine.onnx"
    assert main([*command(training_audio, output, 0.001), "--from", "default", "--large"]) == 0
    output.unlink()
    assert main([*command(training_audio, output, 0.001), "--from", "default"]) == 0
    assert voxsieve.load(output).spec.filterbank == "refining-stft"


def test_a_finished_run_does_not_pass_for_one_on_other_noise(training_audio, tmp_path, capsys):
    output, other = tmp_path / "mine.onnx", tmp_path / "other.wav"
    soundfile.write(other, signals.noise(7, 16_000, 3), 16_000)
    tuning = [*command(training_audio, output, 0.001), "--from", "default"]
    assert main(tuning) == 0
    first = output.read_bytes()
    assert main([*tuning, "--noise", str(other)]) == 1
    assert "other audio" in capsys.readouterr().err
    assert output.read_bytes() == first
    assert main([*tuning, "--noise", str(other), "--overwrite"]) == 0
    assert output.read_bytes() != first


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


@pytest.mark.parametrize("name", ["default", "large"])
def test_the_torch_module_is_rebuilt_from_the_model_file_alone(name):
    model_file = locate(name).read_bytes()
    network = rebuild(model_file)
    assert_same_decisions(model_file, network, features_of(signals.noisy(3, 16_000), network))


def test_a_grown_network_starts_with_the_gains_of_the_smaller_one():
    smaller = rebuild(locate("default").read_bytes())
    grown = BandNetwork.around(smaller)
    features = torch.from_numpy(features_of(signals.noisy(1, 16_000), grown))
    before, after = (own(features, torch.zeros(1, own.state_size))[0] for own in (smaller, grown))
    torch.testing.assert_close(after[..., :161], before)
    assert (after[..., 161:] == 0.5).all()


@pytest.mark.parametrize("sizes", [(48, 3), (48, 2, 24)])
def test_the_loss_hears_what_the_engine_plays(sizes):
    network, noisy = untrained(sizes), signals.noisy(2, 16_000)
    features = features_of(noisy, network)
    model = Model(export(network, torch.from_numpy(features), {}))
    state = np.zeros((1, network.state_size), np.float32)
    mask, _ = Classifier(model.graph).predict(features, state)
    heard = listen(torch.from_numpy(units_of(noisy)), torch.from_numpy(mask))[0].numpy()
    played = voxsieve.denoise(noisy, 16_000, model=model)
    assert signals.snr_db(played[: len(heard)], heard) > 45


@pytest.mark.parametrize("sizes", [(48, 3), (48, 2, 24)])
def test_an_export_is_batched_int8_and_decides_as_its_network_does(sizes):
    network = untrained(sizes)
    features = features_of(signals.noisy(3, 16_000), network)
    model_file = export(network, torch.from_numpy(features), {})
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
