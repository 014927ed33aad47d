"""Processor time per 10 ms of audio. Cases take turns, so a busy moment slows them all alike."""

import numpy as np
import soxr
from peers import processor_seconds

import voxsieve

SAMPLE_RATE = 16_000
STREAMS = 128
ROUNDS = 9


def measure(cases):
    """Return the median µs per frame of `{name: (prepare, frames)}`. Only the job is timed."""
    times = {name: [] for name in cases}
    for _ in range(1 + ROUNDS):
        for name, (prepare, frames) in cases.items():
            job, began = prepare(), processor_seconds()
            job()
            times[name].append((processor_seconds() - began) / frames * 1e6)
    return {name: float(np.median(values[1:])) for name, values in times.items()}


def peer_case(peer, audio):
    audio = soxr.resample(audio[: 10 * SAMPLE_RATE], SAMPLE_RATE, peer.sample_rate)

    def prepare():
        clean = peer.open()
        return lambda: clean(audio)

    return prepare, 1000


def many_case(model, audio, sample_rate=SAMPLE_RATE, dtype=np.float32):
    """128 streams, each at another place in the audio, fed 10 ms at a time."""
    audio = soxr.resample(audio, SAMPLE_RATE, sample_rate)
    frames = (audio * (32767 if dtype == np.int16 else 1)).astype(dtype).reshape(6000, -1)
    steps = [[frames[40 * stream + step] for stream in range(STREAMS)] for step in range(100)]
    streams = [model.stream(sample_rate) for _ in range(STREAMS)]

    def job():
        for chunks in steps:
            voxsieve.process_many(streams, chunks)

    return lambda: job, STREAMS * len(steps)


def one_case(model, audio):
    chunks, stream = list(audio.reshape(6000, -1)[:2000]), model.stream(SAMPLE_RATE)

    def job():
        for chunk in chunks:
            stream.process(chunk)

    return lambda: job, len(chunks)


def file_case(model, audio):
    return lambda: lambda: voxsieve.denoise(audio, SAMPLE_RATE, model=model), 6000
