"""The targets that need the clock, and so a quiet machine with two cores."""

import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import targets
from callers import call
from launching import VOXSIEVE as SERVE
from launching import running
from load import ForeignLoad
from meter import clock_time

import voxsieve

LOADS = [(16_000, 200), (16_000, 300), (16_000, 350), (16_000, 400), (48_000, 200), (48_000, 250)]
RUNS, RUN_SECONDS = 3, 5


def server(recordings, folder):
    with running([*SERVE, "--max-streams", "500"]) as (port, worker):
        for rate, streams in LOADS:
            p99s, loads, lost, others = [], [], 0, ForeignLoad()
            for _ in range(RUNS):
                worker.cpu_percent()
                round_trips, missing = call(port, streams, RUN_SECONDS, rate)
                p99s.append(f"{np.percentile(round_trips, 99):.1f}")
                loads.append(worker.cpu_percent())
                lost += missing
                time.sleep(0.3)
            yield (
                f"{streams} streams at {rate:,} Hz",
                f"p99 {', '.join(p99s)} ms; CPU {statistics.median(loads):.0f}%; "
                f"{lost} samples lost; other work {others.percent():.0f}%",
            )


def threads(recordings, folder):
    """Two streams, each on its own thread, whose output must be that of a stream alone."""
    cores = sorted(os.sched_getaffinity(0))

    def clean(chunks):
        return np.concatenate(list(map(voxsieve.load().stream(16_000).process, chunks)))

    def both(inputs, expected):
        with ThreadPoolExecutor(2) as pool:
            if not np.array_equal(list(pool.map(clean, inputs)), expected):
                raise SystemExit("threads changed the output")

    def seconds_on(job, count):
        os.sched_setaffinity(0, cores[:count])  # New threads take it over.
        return clock_time(job)

    for chunk_ms, seconds in [(10, 8), (20, 12), (100, 40), (1000, 80)]:
        inputs = [recordings.take(seconds, start=s).reshape(-1, 16 * chunk_ms) for s in (0, 3)]
        job = partial(both, inputs, list(map(clean, inputs)))
        gain = statistics.median(seconds_on(job, 1) / seconds_on(job, 2) for _ in range(3))
        yield f"Two threads, chunks of {chunk_ms:,} ms", f"{gain:.2f} times as fast on two cores"
    os.sched_setaffinity(0, cores)


def folder(recordings, folder):
    return targets.clips(recordings, folder, clock_time)


def launch(recordings, folder):
    return targets.start(recordings, folder, clock_time)


def alone(recordings, folder):
    """A busy neighbour slows pyrnnoise more than it does voxsieve, which flatters the ratio."""
    return targets.one_stream(recordings, folder)
