"""Measures `voxsieve mic`, display on, on a private PulseAudio or PipeWire.

python benchmarks/microphone/measure.py pulseaudio delay stall cpu resume restart
python benchmarks/microphone/measure.py pipewire dropouts --minutes 10
"""

import argparse
import signal
import sys
import time

import numpy as np
import psutil
from rig import RATE, Desktop, Tap, delay_ms, furnish, simulate, start_bare, start_ours, stop

from voxsieve.models import synthesis

SETTLE_SECONDS = 4
SHORTEST_GAP_SAMPLES = RATE // 1000


def talk(desktop, seconds):
    """Play noisy speech that does not repeat within the reach of `delay_ms`."""
    phrase = synthesis.speech(5, RATE) + synthesis.noise(5, RATE)
    return desktop.play("room", np.tile(phrase, seconds // 5 + 1))


def settled_delay_ms(room, output):
    start = time.monotonic() + SETTLE_SECONDS
    return np.median([delay_ms(room, output, start + step / 2) for step in range(4)])


def delay(desktop, arguments):
    """Each start has another phase between input and output, so there are several."""
    talk(desktop, 20 * arguments.starts)
    room, ours, bare = (Tap(desktop, f"{name}.monitor") for name in ("room", "ours", "bare"))
    figures = []
    for _ in range(arguments.starts):
        programs = [start_ours(desktop, "--output", "ours", *arguments.options)]
        programs += [start_bare(desktop)]
        start = time.monotonic() + SETTLE_SECONDS
        figures.append(
            [
                np.median([delay_ms(room, tap, start + step / 2) for step in range(4)])
                for tap in (ours, bare)
            ]
        )
        for program in programs:
            stop(program)
    mine, plain = np.transpose(figures)
    print(f"delay, ms: voxsieve {mine.round(1)}, bare {plain.round(1)}")
    print(f"added delay: {np.median(mine) - np.median(plain):.1f} ms, between the medians")


def stall(desktop, arguments):
    talk(desktop, 40)
    room = Tap(desktop, "room.monitor")
    ours = start_ours(desktop, "--virtual", *arguments.options)
    output = Tap(desktop, "voxsieve")
    floor = settled_delay_ms(room, output)
    ours.send_signal(signal.SIGSTOP)
    time.sleep(2)
    ours.send_signal(signal.SIGCONT)
    start = time.monotonic()
    above = {t: delay_ms(room, output, start + t) - floor for t in np.arange(1, 10) / 2}
    print(f"delay into the virtual microphone: {floor:.1f} ms")
    print(
        "after a 2 s stop, ms above that:", ", ".join(f"{t} s {ms:.0f}" for t, ms in above.items())
    )


def cpu(desktop, arguments):
    talk(desktop, 30)
    programs = {"voxsieve": start_ours(desktop, "--virtual", *arguments.options)}
    listener = Tap(desktop, "voxsieve")
    programs["bare"] = start_bare(desktop)
    _print_cpu(programs)
    listener.close()
    _print_cpu({"voxsieve with no listener": programs["voxsieve"]})


def resume(desktop, arguments):
    talk(desktop, 40)
    start_ours(desktop, "--virtual", *arguments.options)
    waits = []
    for _ in range(5):
        time.sleep(2)
        start = time.monotonic()
        listener = Tap(desktop, "voxsieve")
        waits.append(round(1000 * (listener.first_sound() - start)))
        listener.close()
    print(f"from starting a recorder to its first sound, ms: {waits}")


def restart(desktop, arguments):
    start_ours(desktop, "--virtual", *arguments.options)
    Tap(desktop, "voxsieve")
    time.sleep(1)
    desktop.kill()
    time.sleep(1)
    start = time.monotonic()
    desktop.start()
    furnish(desktop)
    desktop.play("room", synthesis.noise(10, RATE))
    while "voxsieve" not in desktop.names("sources"):
        time.sleep(0.02)
    seconds = Tap(desktop, "voxsieve").first_sound() - start
    print(f"from starting the sound server again to sound: {seconds:.2f} s")


def dropouts(desktop, arguments):
    """Gaps are counted in recordings of steady noise. The model runs, with its strength at 0."""
    seconds = round(60 * arguments.minutes)
    desktop.play("room", np.tile(synthesis.noise(5, RATE), seconds // 5 + 12))
    taps = {name: Tap(desktop, f"{name}.monitor") for name in ("room", "ours", "bare")}
    start_ours(desktop, "--output", "ours", "--max-reduction-db", "0", *arguments.options)
    start_bare(desktop)
    for _ in range(arguments.busy):
        desktop.launch(sys.executable, "-c", "while True: pass")
    start = time.monotonic() + SETTLE_SECONDS
    time.sleep(seconds + SETTLE_SECONDS)
    for name, tap in taps.items():
        silent = np.abs(tap.between(start, start + seconds)) < 1e-4
        starts, ends = np.flatnonzero(np.diff(silent, prepend=False, append=False)).reshape(-1, 2).T
        gaps = starts[ends - starts >= SHORTEST_GAP_SAMPLES] / RATE
        # Short windows, since a trimmed speed smears the correlation of noise.
        ends = start + seconds - np.arange(1, 10)
        late = np.median([delay_ms(taps["room"], tap, end, 0.05) for end in ends])
        print(f"{name}: {len(gaps)} gaps, at {gaps.round(1)} s. Delay at the end: {late:.1f} ms")


def drift(*_):
    """One simulated hour each way, with up to 2 ms of jitter."""
    random = np.random.default_rng(0)
    for ppm in (200, -200):
        run = simulate(3600, ppm=ppm, lateness=lambda _: random.uniform(0, 0.002), keep=False)
        minutes = run.delays_ms.reshape(60, -1).mean(axis=1)
        print(
            f"{ppm:+} ppm: {run.playout.dropouts} dropouts. Held, in minute 2: "
            f"{minutes[1]:.2f} ms, in minute 60: {minutes[-1]:.2f} ms"
        )


def _print_cpu(programs, seconds=8):
    time.sleep(2)
    processes = {name: psutil.Process(program.pid) for name, program in programs.items()}
    for process in processes.values():
        process.cpu_percent()
    time.sleep(seconds)
    for name, process in processes.items():
        print(f"CPU of {name}: {process.cpu_percent():.1f}% of a core")


def main():
    measures = {m.__name__: m for m in (delay, stall, cpu, resume, restart, dropouts, drift)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", choices=["pulseaudio", "pipewire"])
    parser.add_argument("measures", nargs="+", choices=measures)
    parser.add_argument("--starts", type=int, default=5, help="for delay")
    parser.add_argument("--minutes", type=float, default=10, help="for dropouts")
    parser.add_argument("--busy", type=int, default=1, help="busy processes to add, for dropouts")
    parser.add_argument("--options", type=str.split, default=[], help="for voxsieve mic")
    arguments = parser.parse_args()
    for name in arguments.measures:
        with Desktop(arguments.server) as desktop:
            furnish(desktop)
            measures[name](desktop, arguments)


if __name__ == "__main__":
    main()
