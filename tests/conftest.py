import math
import signal
from pathlib import Path

import numpy as np
import pytest
import signals
import soundfile
from graphs import FORMATS, write_model
from serving import Command, ThreadedServer

import voxsieve

SHARED = Path(__file__).resolve().parents[2] / "shared"

# A background job ignores Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    signals.need(SHARED.is_dir(), "needs the public recordings in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def model():
    return voxsieve.load("default")


@pytest.fixture(scope="session")
def look_ahead_model_path(tmp_path_factory):
    """A model that passes everything, framed as the forests are."""
    path = tmp_path_factory.mktemp("models") / "all-pass.onnx"
    return write_model(
        path, hop_samples=256, window_samples=1024, look_ahead_frames=2, max_reduction_db=math.inf
    )


@pytest.fixture(params=["svm", "forest-1"])
def family_source(request):
    """What `voxsieve.load` takes, for a model of each family but the default's."""
    return "svm" if request.param == "svm" else str(FORMATS / f"{request.param}.onnx")


@pytest.fixture(scope="session")
def training_audio(tmp_path_factory):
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


@pytest.fixture(scope="session")
def server(look_ahead_model_path):
    """Shared by the tests that need no settings of their own."""
    shared = ThreadedServer(model=("default", str(look_ahead_model_path)), max_streams=100)
    yield shared
    shared.stop()


@pytest.fixture
def start_server():
    started = []

    def start(**settings):
        started.append(ThreadedServer(**settings))
        return started[-1]

    yield start
    for own in started:
        own.stop()


@pytest.fixture
def run_command(tmp_path):
    started = []

    def run(*options, **variables):
        started.append(Command(tmp_path / f"server-{len(started)}.log", options, variables))
        return started[-1]

    yield run
    for command in started:
        command.process.kill()
        command.process.wait()
