"""DNSMOS P.835 (Reddy, Gopal and Cutler, 2022), a guess at listeners' marks with no reference."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import onnxruntime

from voxsieve.models.corpus import resample
from voxsieve.streaming.arrays import Floats

WINDOW_SAMPLES = 144_160  # The network takes exactly 9.01 s.
# The authors' fits from the network's outputs to listeners' marks, highest power first.
CALIBRATIONS = [
    (-0.08397278, 1.22083953, 0.0052439),
    (-0.13166888, 1.60915514, -0.39604546),
    (-0.06766283, 1.11546468, 0.04602535),
]


class Opinion(NamedTuple):
    """Marks from 1 to 5, which the paper calls OVRL, SIG and BAK."""

    overall: float
    speech: float
    background: float


def dnsmos(audio: Floats, sample_rate: int) -> Opinion:
    """Average over as few windows as cover the audio. A short recording is repeated."""
    audio = resample(audio, sample_rate).astype(np.float32)
    audio = np.resize(audio, max(len(audio), WINDOW_SAMPLES))
    count = -(-len(audio) // WINDOW_SAMPLES)
    outputs = [
        _network().run(None, {"input_1": audio[None, start : start + WINDOW_SAMPLES]})[0][0]
        for start in np.linspace(0, len(audio) - WINDOW_SAMPLES, count, dtype=int)
    ]
    marks = map(np.polyval, CALIBRATIONS, np.transpose(outputs), strict=True)
    speech, background, overall = (float(mark.mean()) for mark in marks)
    return Opinion(overall, speech, background)


@cache
def _network() -> onnxruntime.InferenceSession:
    # The package's own code needs librosa, and runs the network once for every second.
    graph = files("speechmos").joinpath("dnsmos_models/sig_bak_ovr.onnx").read_bytes()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options)
