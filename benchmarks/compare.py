"""Measure voxsieve beside its peers in one run, on one core, and print Markdown tables."""

import argparse
import os
from pathlib import Path

import cost
import footprint
import numpy as np
import quality
from peers import PEERS, RNNOISE

import voxsieve

PARTS = ["cost", "footprint", "quality"]
SETS = {"VoiceBank": "voicebank", "DNS": "dns"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dev", type=Path, default=Path("../shared/corpus/dev"),
                        help="holds voicebank/ and dns/, each with clean/ and noisy/")  # fmt: skip
    parser.add_argument("--model", default="default")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    arguments = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    try:
        model = voxsieve.load(arguments.model)
        sets = {name: quality.read_set(arguments.dev / folder) for name, folder in SETS.items()}
    except voxsieve.InputError as error:
        parser.error(str(error))
    minute = np.resize(np.concatenate([pair.noisy for pair in sets["DNS"]]), 60 * cost.SAMPLE_RATE)
    if "cost" in arguments.only:
        report_cost(model, minute)
    if "footprint" in arguments.only:
        report_footprint(model, arguments.model, minute)
    if "quality" in arguments.only:
        report_quality(model, sets)


def report_cost(model, minute):
    cases = {
        "voxsieve, 128 streams": cost.many_case(model, minute),
        "voxsieve, 128 streams, int16": cost.many_case(model, minute, dtype=np.int16),
        "voxsieve, 128 streams, 48 kHz": cost.many_case(model, minute, 48_000),
        "voxsieve, one stream": cost.one_case(model, minute),
        "voxsieve, one stream of digital silence": cost.one_case(model, np.zeros_like(minute)),
        "voxsieve, `denoise` on a minute": cost.file_case(model, minute),
        **{peer.name: cost.peer_case(peer, minute) for peer in PEERS},
    }
    times = cost.measure(cases)
    heading("", "µs per 10 ms", "Times as fast as pyrnnoise")
    for name, microseconds in times.items():
        line(name, f"{microseconds:.1f}", f"{times[RNNOISE.name] / microseconds:.1f}")


def report_footprint(model, model_name, minute):
    heading("", "Measured")
    for rate in (16_000, 48_000, 192_000):
        line(f"One stream at {rate // 1000} kHz", f"{footprint.stream_kb(model, rate):.0f} kB")
    short, long, peak_mb = footprint.command_line(model_name, minute)
    line("`voxsieve denoise`, 3 s file", f"{short:.2f} s")
    line("`voxsieve denoise`, two-hour file", f"{long:.1f} s, {peak_mb:.0f} MB")


def report_quality(model, sets):
    def scored(name, scorer, *extra):
        scores = [scorer(pairs, *extra) for pairs in sets.values()]
        line(name, *[f"{s.pesq:.2f} / {s.stoi:.3f} / {s.si_sdr_db:.1f}" for s in scores])

    heading("PESQ / STOI / SI-SDR", *sets)
    scored("Unprocessed", quality.unprocessed)
    scored("voxsieve", quality.ours, model)
    for peer in PEERS:
        scored(peer.name, quality.theirs, peer)


def heading(*cells):
    print()
    line(*cells)
    line(*["---"] * len(cells))


def line(*cells):
    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
