"""Measure voxsieve beside its peers in one run, on one core, and print Markdown tables."""

import argparse
import os
from functools import cached_property
from pathlib import Path

import activity
import cost
import footprint
import numpy as np
import plot
import quality
import recognition
import scoreboard
import systems
from peers import PEERS, RNNOISE
from sounds import CONDITIONS, Sounds

import voxsieve
from voxsieve.models.intervals import interval

SETS = {"VoiceBank": "voicebank", "DNS": "dns"}
PARTS = {  # With the folders that each needs.
    "cost": ["dev"],
    "footprint": ["dev"],
    "quality": ["dev"],
    "scoreboard": ["dev", "esc50", "music"],
    "recognition": ["dev", "esc50", "music", "librispeech"],
    "activity": ["dev", "esc50", "music"],
    "plot": ["dev", "esc50", "music"],
}
BATCH, ALONE = "128 streams", "one stream"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add, names = parser.add_argument, [peer.name for peer in PEERS]
    add("--dev", type=Path, help="holds voicebank/, dns/, speech/ and speech48k/")
    add("--esc50", type=Path, help="ESC-50, with a folder for each class")
    add("--music", type=Path, help="a folder of music")
    add("--librispeech", type=Path, help="LibriSpeech's test-clean")
    add("--only", choices=PARTS, nargs="+", help="default: all that have their folders")
    add("--model", nargs="+", default=["default"])
    add("--peers", choices=names, nargs="*", default=names)
    add("--gentler-db", type=float, nargs="*", default=[12], help="more strengths to transcribe")
    add("--cache", type=Path, default=Path("build/benchmarks"), help="keeps scores between runs")
    add("--plot", type=Path, default=Path("build/quality.svg"))
    arguments = parser.parse_args()
    lacking = {
        part: [f"--{folder}" for folder in folders if not getattr(arguments, folder)]
        for part, folders in PARTS.items()
    }
    parts = arguments.only or [part for part in PARTS if not lacking[part]] or ["cost"]
    for part in filter(lacking.get, parts):
        parser.error(f"{part} needs {', '.join(lacking[part])}")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    try:
        comparison = Comparison(arguments)
        for part in parts:
            getattr(comparison, f"report_{part}")()
    except voxsieve.InputError as error:
        parser.error(str(error))


class Comparison:
    """Prints each part. What several parts need is made once."""

    def __init__(self, arguments):
        self.arguments, self.cache = arguments, arguments.cache
        self.ours = [systems.ours(name) for name in arguments.model]
        self.models = {systems.label(name): voxsieve.load(name) for name in arguments.model}
        self.peers = [peer for peer in PEERS if peer.name in arguments.peers]
        self.systems = [systems.UNPROCESSED, *self.ours, *map(systems.theirs, self.peers)]

    @cached_property
    def sounds(self):
        return Sounds(self.arguments.dev, self.arguments.esc50, self.arguments.music)

    @cached_property
    def recorded(self):
        return {title: quality.read_set(self.arguments.dev / name) for title, name in SETS.items()}

    @cached_property
    def minute(self):
        noisy = [pair.noisy for pair in self.recorded["DNS"]]
        return np.resize(np.concatenate(noisy), 60 * cost.SAMPLE_RATE)

    @cached_property
    def board(self):
        return scoreboard.measure(self.systems, self.sounds, self.cache)

    @cached_property
    def times(self):
        cases, minute = {}, self.minute
        for name, model in self.models.items():
            cases |= {
                (name, BATCH): cost.many_case(model, minute),
                (name, f"{BATCH}, int16"): cost.many_case(model, minute, dtype=np.int16),
                (name, f"{BATCH}, 48 kHz"): cost.many_case(model, minute, 48_000),
                (name, ALONE): cost.one_case(model, minute),
                (name, f"{ALONE} of digital silence"): cost.one_case(model, np.zeros_like(minute)),
                (name, "`denoise` on a minute"): cost.file_case(model, minute),
            }
        for peer in [RNNOISE, *self.peers]:
            cases[peer.name, ALONE] = cost.peer_case(peer, minute)
        return cost.measure(cases)

    def report_cost(self):
        heading("", "µs per 10 ms", "Times as fast as pyrnnoise")
        for case, microseconds in self.times.items():
            ratio = self.times[RNNOISE.name, ALONE] / microseconds
            line(", ".join(case), f"{microseconds:.1f}", f"{ratio:.1f}")

    def report_footprint(self):
        for file, (name, model) in zip(self.arguments.model, self.models.items(), strict=True):
            heading(name, "Measured")
            for khz in (16, 48, 192):
                line(f"One stream at {khz} kHz", f"{footprint.stream_kb(model, 1000 * khz):.0f} kB")
            short, long, peak_mb = footprint.command_line(file, self.minute)
            line("`voxsieve denoise`, 3 s file", f"{short:.2f} s")
            line("`voxsieve denoise`, two-hour file", f"{long:.1f} s, {peak_mb:.0f} MB")

    def report_quality(self):
        heading("PESQ / STOI / SI-SDR", *SETS)
        for system in self.systems:
            means = [quality.measure(system, pairs, self.cache) for pairs in self.recorded.values()]
            line(system.name, *[f"{s.pesq:.2f} / {s.stoi:.3f} / {s.si_sdr_db:.1f}" for s in means])

    def report_scoreboard(self):
        names = [system.name for system in self.systems]
        for measure, (column, digits) in scoreboard.MEASURES.items():
            heading(measure, *names)
            for title, own in self.board.items():
                line(title, *marked([own[name][:, column].mean() for name in names], digits))
            means = [scoreboard.mean_in_noise(self.board, name, measure) for name in names]
            line("Mean in noise", *marked(means, digits))
        for system in self.ours:
            heading(f"{system.name}: sets ahead / level / behind", *scoreboard.MEASURES)
            for peer in self.peers:
                standings = [
                    scoreboard.standings(self.board, system.name, peer.name, measure)
                    for measure in scoreboard.MEASURES
                ]
                line(peer.name, *[" / ".join(str(len(sets)) for sets in s) for s in standings])

    def report_recognition(self):
        passages = recognition.read_passages(self.arguments.librispeech)
        sets = [recognition.build(passages, self.sounds, snr_db) for snr_db in CONDITIONS.values()]
        heading("Word errors in %, and their change", *CONDITIONS)
        before = [recognition.word_errors(systems.UNPROCESSED, own, self.cache) for own in sets]
        line(systems.UNPROCESSED.name, *[f"{100 * interval(*own.T).mean:.1f}" for own in before])
        strengths = [None, *self.arguments.gentler_db]
        for system in (systems.ours(name, db) for db in strengths for name in self.arguments.model):
            cells = []
            for pairs, unprocessed in zip(sets, before, strict=True):
                errors, words = recognition.word_errors(system, pairs, self.cache).T
                change, margin = interval(100 * (errors - unprocessed[:, 0]), words)
                cells.append(
                    f"{100 * errors.sum() / words.sum():.1f} ({change:+.1f} ± {margin:.1f})"
                )
            line(system.name, *cells)

    def report_activity(self):
        detectors = {name: activity.ours(model) for name, model in self.models.items()}
        heading("Noise", "Detector", "Missed", "False alarms", "Balanced", "On, off in ms", "Turns")
        for condition, snr_db in CONDITIONS.items():
            calls = activity.build(self.sounds, snr_db)
            for name, detector in (detectors | activity.PEERS).items():
                missed, alarms, balanced, on_ms, off_ms, turns = activity.judge(detector, calls)
                shares = [f"{share:.1%}" for share in (missed, alarms, balanced)]
                line(condition, name, *shares, f"{on_ms:.0f}, {off_ms:.0f}", f"{turns:.0%}")

    def report_plot(self):
        panels = {
            f"PESQ on {title} dev": {
                system.name: quality.measure(system, pairs, self.cache).pesq
                for system in self.systems
            }
            for title, pairs in self.recorded.items()
        }
        panels["DNSMOS on the scoreboard"] = {
            system.name: scoreboard.mean_in_noise(self.board, system.name, "DNSMOS")
            for system in self.systems
        }
        costs = {peer.name: [self.times[peer.name, ALONE]] for peer in self.peers}
        costs |= {name: [self.times[name, ALONE], self.times[name, BATCH]] for name in self.models}
        self.arguments.plot.parent.mkdir(parents=True, exist_ok=True)
        plot.draw(self.arguments.plot, panels, costs, systems.UNPROCESSED.name)
        print(f"\nWrote {self.arguments.plot}")


def marked(values, digits):
    """The best is bold. The first value, of the unprocessed audio, does not compete."""
    cells = [f"{value:.{digits}f}" for value in values]
    best = f"{max(values[1:]):.{digits}f}"
    return [cells[0], *(f"**{cell}**" if cell == best else cell for cell in cells[1:])]


def heading(*cells):
    print()
    line(*cells)
    line(*["---"] * len(cells))


def line(*cells):
    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
