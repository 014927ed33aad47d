"""Times cases against the engine's best, which runs just before and after each."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import psutil
from footprint import LAUNCHER

import voxsieve

VOXSIEVE = [sys.executable, "-m", "voxsieve"]
BEST_SHAPE = (8, 16)  # Frames and streams: one full step, with few turns of the recurrence.


class Row(NamedTuple):
    name: str
    microseconds: float  # For 10 ms of one channel.
    times_best: float


class Meter:
    """A shared host changes speed from second to second, and ratios change far less."""

    def __init__(self, recordings):
        self.rows = []
        self._engine = voxsieve.load().engine_for(16_000)
        self._state = self._engine.split(np.zeros((BEST_SHAPE[1], self._engine.state_size), "f"))
        self._frames = recordings.take(1.28, dtype=np.float32).reshape(*BEST_SHAPE, -1)
        self._best()

    def add(self, name, job, seconds, rounds=3, timer=None):
        """Time a job that cleans so many seconds, over all its channels."""
        if rounds > 1:
            job()
        costs, ratios = [], []
        for _ in range(rounds):
            before = self._best()
            costs.append((timer or processor_time)(job) / seconds * 1e4)
            ratios.append(costs[-1] / statistics.mean([before, self._best()]))
        self.rows.append(Row(name, statistics.median(costs), statistics.median(ratios)))

    def _best(self):
        began = time.process_time()
        for _ in range(5):
            self._engine.step(self._frames, self._state)
        return (time.process_time() - began) / (5 * np.prod(BEST_SHAPE)) * 1e6


def processor_time(job):
    """The seconds that a job costs this process, its commands and its servers."""
    others = _others_seconds()
    began = time.process_time()
    job()
    own = time.process_time() - began
    return own + _others_seconds() - others


def _others_seconds():
    seconds = sum(os.times()[2:4])
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(child.cpu_times()[:4])
    return seconds


def clock_time(job):
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def command(*arguments):
    """Run voxsieve, and return its peak memory in MB."""
    launcher = [sys.executable, "-S", "-c", LAUNCHER, *VOXSIEVE, *map(str, arguments)]
    done = subprocess.run(launcher, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return int(done.stdout.split()[-1]) * 1024 / 1e6
