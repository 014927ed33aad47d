"""Round trips of real-time clients against one worker on one core. Needs Linux and two cores.

A round trip runs from when a message is due until its first output sample returns.
"""

import argparse
import os
import time
from contextlib import ExitStack

import numpy as np
import psutil
from callers import call
from launching import BASELINE, VOXSIEVE, running
from nuisances import disturbing, flood, long_wav, never_read, upload


class ForeignLoad:
    """The CPU taken by anything but the benchmark. More than a few percent spoils a run."""

    def __init__(self) -> None:
        self._start, self._seconds = time.monotonic(), self._foreign_seconds()

    def percent(self) -> float:
        return 100 * (self._foreign_seconds() - self._seconds) / (time.monotonic() - self._start)

    @staticmethod
    def _foreign_seconds() -> float:
        own = {process.pid for process in psutil.Process().children(recursive=True)} | {os.getpid()}
        others = (
            p.info["cpu_times"] for p in psutil.process_iter(["cpu_times"]) if p.pid not in own
        )
        return float(sum(sum(times[:4]) for times in others if times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("streams", type=int, nargs="+", help="a run is made with each count")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--sample-rate", type=int, default=16_000)
    parser.add_argument("--baseline", action="store_true", help="measure pyrnnoise behind FastAPI")
    parser.add_argument(
        "--nuisances", action="store_true", help="add a flood, a non-reader and a long upload"
    )
    parser.add_argument("--flood-bytes", type=int, default=640, help="the flood's message size")
    parser.add_argument("--flood-model", default="default", help="the flood's model")
    parser.add_argument("--serve", nargs=argparse.REMAINDER, default=[], help="server options")
    arguments = parser.parse_args()
    command = BASELINE if arguments.baseline else [*VOXSIEVE, *arguments.serve]
    sample_rate = 48_000 if arguments.baseline else arguments.sample_rate

    with running(command) as (port, server):
        for streams in arguments.streams:
            with ExitStack() as stack:
                if arguments.nuisances:
                    flooding = (arguments.flood_bytes, f"&model={arguments.flood_model}")
                    flooded = stack.enter_context(disturbing(port, flood, *flooding))
                    stack.enter_context(disturbing(port, upload, long_wav()))
                    stack.enter_context(disturbing(port, never_read))
                server.cpu_percent()
                others = ForeignLoad()
                round_trips, lost = call(port, streams, arguments.seconds, sample_rate)
                median, p99, worst = np.percentile(round_trips, [50, 99, 100])
                print(
                    f"{streams:4} streams: median {median:.2f} ms, p99 {p99:.1f} ms, "
                    f"worst {worst:.1f} ms, {lost} samples lost, CPU {server.cpu_percent():.0f}%, "
                    f"memory {server.memory_info().rss / 1e6:.0f} MB, "
                    f"other work {others.percent():.0f}%",
                    flush=True,
                )
                if arguments.nuisances:
                    cleaning = sum(sum(child.cpu_times()[:2]) for child in server.children())
                    print(f"flood: {flooded.value:.0f} s of audio; upload: {cleaning:.1f} s of CPU")
            time.sleep(0.5)  # For the server to let go of the last run's clients.


if __name__ == "__main__":
    main()
