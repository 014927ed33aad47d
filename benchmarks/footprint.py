"""Start-up time and memory, of a stream and of the command line."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
import wave
from pathlib import Path

import numpy as np

import voxsieve

# A child's peak memory starts from its parent's, so a small process does the launching.
LAUNCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def stream_kb(model, sample_rate):
    chunks = [np.zeros(sample_rate // 100, np.float32)] * 200
    voxsieve.process_many([model.stream(sample_rate) for _ in chunks], chunks)
    tracemalloc.start()
    streams = [model.stream(sample_rate) for _ in chunks]
    voxsieve.process_many(streams, chunks)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return held / len(streams) / 1e3


def command_line(model_name, minute):
    """Return the seconds that a 3 s file takes, and the seconds and peak MB of a two-hour one."""
    samples = (minute * 32767).astype(np.int16)
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in.wav"), Path(folder, "out.wav")
        command = [sys.executable, "-m", "voxsieve", "denoise", source, "-o", output, "--overwrite"]
        command += ["--model", model_name]
        _write(source, samples[:48_000], 1)
        short = statistics.median([_timed(command)[0] for _ in range(6)][1:])
        _write(source, samples, 120)
        os.sync()
        long, peak = _timed([sys.executable, "-c", LAUNCHER, *command])
    return short, long, int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6


def _timed(command):
    began = time.perf_counter()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return time.perf_counter() - began, output


def _write(path, samples, repeats):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        for _ in range(repeats):
            file.writeframes(samples.tobytes())
