import math
from pathlib import Path

import pytest
import signals
from graphs import write_model

import voxsieve

SHARED = Path(__file__).resolve().parents[2] / "shared"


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
