"""Times voxsieve through every interface. Needs Linux, two cores, the test extra and pyrnnoise."""

import argparse
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
sys.path += [str(HERE.parent), str(HERE.parent / "server")]

import clock  # noqa: E402
import matrix  # noqa: E402
import targets  # noqa: E402
from meter import Meter  # noqa: E402
from recordings import Recordings  # noqa: E402

GROUPS = {
    "matrix": (matrix, ["python", "edges", "protocol", "sockets", "files", "learning"]),
    "targets": (targets, ["one_stream", "long_files", "clips", "scaling", "start"]),
    "clock": (clock, ["server", "threads", "folder", "launch", "alone"]),
}
HOMES = {part: module for module, parts in GROUPS.values() for part in parts}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="+", choices=[*GROUPS, *HOMES], help="groups, or their parts"
    )
    parser.add_argument(
        "--audio", type=Path, default=HERE.parents[1] / "samples/noisy.flac", help="file or folder"
    )
    arguments = parser.parse_args()
    recordings = Recordings(arguments.audio)
    meter = Meter(recordings)
    for name in arguments.parts:
        for part in GROUPS[name][1] if name in GROUPS else [name]:
            measure = getattr(HOMES[part], part)
            with tempfile.TemporaryDirectory() as folder:
                if HOMES[part] is matrix:
                    measure(meter, recordings, Path(folder))
                    continue
                for case, result in measure(recordings, Path(folder)):
                    print(f"| {case} | {result} |", flush=True)
    if meter.rows:
        print("\n| Case | µs for 10 ms | Times the best |\n|---|---|---|")
    for row in sorted(meter.rows, key=lambda row: -row.times_best):
        print(f"| {row.name} | {row.microseconds:,.0f} | {row.times_best:,.1f} |")


if __name__ == "__main__":
    main()
