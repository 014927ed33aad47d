"""Runs a playout between two made-up clocks, for the tests and the benchmarks."""

from dataclasses import dataclass

import numpy as np

from voxsieve.clients.microphone.playout import Playout


@dataclass
class Run:
    playout: Playout
    heard: np.ndarray
    delays_ms: np.ndarray  # At each read, from the blocks counted in and out.


def simulate(
    seconds,
    *,
    ppm=0,
    rates=(48_000, 48_000),
    block=None,
    source=None,
    is_speech=lambda time: True,
    lateness=lambda time: 0.0,
    reader_stall=(0, 0),
    keep=True,
):
    """The input's clock is `ppm` fast. A block finished at `time` comes `lateness(time)` later.

    The reader misses its turns within `reader_stall`, as a stopped process does.
    """
    input_rate, output_rate = rates
    block, count = block or input_rate // 100, output_rate // 100
    playout = Playout(input_rate, output_rate, longest_cushion=0.08)
    period = block / input_rate / (1 + ppm * 1e-6)
    steady = np.full(block, 0.5, np.float32)
    heard, delays, written = [], [], 0
    arrival = period + lateness(period)
    for turn in range(round(seconds * output_rate / count)):
        now = 0.0037 + turn * count / output_rate
        while arrival <= now:
            times = (written * block + np.arange(block)) / input_rate if source else None
            samples = source(times).astype(np.float32) if source else steady
            written += 1
            playout.write(samples, is_speech((written - 0.5) * period), arrival)
            arrival = max(arrival, (written + 1) * period + lateness((written + 1) * period))
        if reader_stall[0] <= now < reader_stall[1]:
            out = np.zeros(count, np.float32)
        else:
            out = playout.read(count, now)
        if keep:
            heard.append(out)
        delays.append(now - written * period + playout.delay_seconds)
    return Run(playout, np.concatenate(heard or [[]]), 1000 * np.array(delays))
