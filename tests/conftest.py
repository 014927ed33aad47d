import math
import signal
from pathlib import Path

import pytest
import signals
from graphs import write_model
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
