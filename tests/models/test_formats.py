"""A model file of each released format gives the output that it always gave."""

from pathlib import Path

import pytest
import signals
import soundfile
from graphs import FORMATS

import voxsieve
from voxsieve.models.recurrent.graph import rebuild

NOISY = Path(__file__).parents[2] / "samples/noisy.flac"


@pytest.mark.parametrize("name", ["recurrent-1", "recurrent-large-1", "svm-1", "forest-1"])
def test_a_released_format_sounds_as_it_did(name):
    expected, sample_rate = soundfile.read(FORMATS / f"{name}.flac")
    noisy, _ = soundfile.read(NOISY, frames=len(expected))
    out = voxsieve.denoise(noisy, sample_rate, model=FORMATS / f"{name}.onnx")
    assert signals.snr_db(expected, noisy) < 15
    assert signals.snr_db(expected, out) > 45


@pytest.mark.parametrize(
    ("name", "sizes"), [("recurrent-1", (16, 2)), ("recurrent-large-1", (16, 2, 48))]
)
def test_a_released_recurrent_file_can_still_be_trained(name, sizes):
    assert rebuild((FORMATS / f"{name}.onnx").read_bytes()).sizes == sizes
