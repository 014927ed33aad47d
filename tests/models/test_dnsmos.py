from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from voxsieve.models.dnsmos import dnsmos

SAMPLES = Path(__file__).parents[2] / "samples"
# What `speechmos.dnsmos.run` gives for each sample, repeated to 9.01 s. It needs librosa to run.
CLEAN, NOISY = (2.937, 3.318, 3.707), (1.761, 3.188, 1.638)


def test_marks_are_those_of_the_authors_code():
    audio, sample_rate = soundfile.read(SAMPLES / "noisy.flac", dtype="float32")
    assert dnsmos(audio, sample_rate) == pytest.approx(NOISY, abs=0.005)


def test_all_of_a_long_recording_counts():
    reads = [soundfile.read(SAMPLES / name) for name in ("clean.flac", "noisy.flac")]
    halves = [np.resize(soxr.resample(*read, 16_000), 144_160) for read in reads]
    expected = np.mean([CLEAN, NOISY], axis=0)
    assert dnsmos(np.concatenate(halves), 16_000) == pytest.approx(expected, abs=0.005)
