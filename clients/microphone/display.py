"""The live display of a microphone in a terminal."""

import math
import time
from collections import deque

from rich.console import Console
from rich.live import Live
from rich.text import Text

from voxsieve.clients.microphone.keys import apply_keys, keyboard, owns_terminal
from voxsieve.clients.microphone.live import Microphone
from voxsieve.clients.microphone.status import Status

REFRESH_SECONDS = 0.2
CPU_REFRESHES = 10
METER_RANGE_DB, REDUCTION_RANGE_DB = 70, 40
LOUD_DB = -9  # Speech with this RMS clips at its peaks.
WIDEST_BAR = 40


def show(microphone: Microphone) -> None:
    """Draw and take keys, until the user quits or the microphone stops."""
    console = Console()
    clocks: deque[tuple[float, float]] = deque(maxlen=CPU_REFRESHES)
    with keyboard() as read_keys, Live(console=console, auto_refresh=False, transient=True) as live:
        while not microphone.wait(0):
            clocks.append((time.process_time(), time.monotonic()))
            cpu = (clocks[-1][0] - clocks[0][0]) / max(clocks[-1][1] - clocks[0][1], 0.1)
            if owns_terminal():
                strength = _strength(microphone.max_reduction_db, microphone.bypass)
                live.update(draw(microphone.status, strength, cpu, console), refresh=True)
            if not apply_keys(read_keys(REFRESH_SECONDS), microphone):
                return


def draw(status: Status, strength: Text, cpu: float, console: Console) -> Text:
    """Plain lines of Text: a table takes several times the CPU, and markup would read names."""
    text = Text()
    text.append(f"{status.state}\n", "bold")
    if status.trouble:
        text.append(f"{status.trouble}\n", "yellow")
    width = min(max(console.width - 22, 4), WIDEST_BAR)
    full, empty = "#." if console.options.ascii_only else "━─"

    def meter(label: str, share: float, figure: str, colour: str) -> None:
        filled = round(width * min(max(share, 0), 1))
        text.append(f"\n{label:<11}")
        text.append(full * filled, colour)
        text.append(empty * (width - filled), "dim")
        text.append(f" {figure if status.is_flowing else 'off':>8}")

    for label, level_db in [("Input", status.input_db), ("Output", status.output_db)]:
        colour = "red" if level_db > LOUD_DB else "green"
        meter(label, 1 + level_db / METER_RANGE_DB, f"{level_db:.0f} dB", colour)
    meter("Speech", status.speech_probability, f"{status.speech_probability:.0%}", "cyan")
    reduction_db = status.reduction_db
    meter("Reduction", reduction_db / REDUCTION_RANGE_DB, f"{reduction_db:.0f} dB", "magenta")
    delay = f"{status.delay_ms:.0f} ms" if status.is_flowing else "-"
    text.append("\n\n").append(strength)
    text.append(f"   Delay {delay}   CPU {cpu:.0%}   Dropouts {status.dropouts}\n")
    text.append("b bypass   + stronger   - weaker   q quit", "dim")
    return text


def _strength(max_reduction_db: float | None, bypass: bool) -> Text:
    if bypass:
        return Text("BYPASSED", "bold yellow")
    if max_reduction_db is None:
        return Text("Strength: the server's")
    if math.isinf(max_reduction_db):
        return Text("Strength full")
    return Text(f"Strength {max_reduction_db:g} dB")
