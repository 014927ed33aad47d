"""A private sound server, the two programs that are compared on it, and the means to listen."""

import fcntl
import os
import pty
import subprocess
import sys
import termios
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy.signal import correlate

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1] / "tests/clients/microphone"))

from desktop import Desktop, wait_for  # noqa: E402
from simulation import simulate  # noqa: E402

__all__ = ["Desktop", "simulate"]

RATE = 48_000
MIC = [sys.executable, "-m", "voxsieve", "mic"]


def furnish(desktop):
    """Both programs hear the monitor of `room`, and each has an output of its own."""
    for name in ("loudspeakers", "room", "ours", "bare"):
        desktop.plug_output(name, name, channels=1)
    desktop.make_default("sink", "loudspeakers")


def start_bare(desktop):
    routes = {"PULSE_SOURCE": "room.monitor", "PULSE_SINK": "bare"}
    return _started(desktop, sys.executable, HERE / "bare.py", env=desktop.environment | routes)


def start_ours(desktop, *options):
    """Start `voxsieve mic` with its display on, in a terminal that is read and forgotten."""
    screen, terminal = pty.openpty()
    process = _started(
        desktop,
        *MIC,
        *["--input", "room.monitor", *options],
        env=desktop.environment | {"TERM": "xterm-256color"},
        stdin=terminal,
        stdout=terminal,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    os.close(terminal)
    threading.Thread(target=_drain, args=(screen,), daemon=True).start()
    return process


def stop(process):
    process.terminate()
    process.wait()


class Tap:
    """Records a source, and places its samples on the clock by the reads that came soonest."""

    def __init__(self, desktop, source):
        self._recorder = desktop.record(source, subprocess.PIPE, latency_ms=10)
        self._data, self._reads = bytearray(), []
        threading.Thread(target=self._read, daemon=True).start()

    def close(self):
        stop(self._recorder)

    def between(self, start, end):
        """The samples between two times of `time.monotonic`. It waits for them."""
        wait_for(lambda: self._reads and self._reads[-1][0] > end + 0.1, end - start + 30)
        near = [at - count / RATE for at, count in self._reads if start - 0.5 < at < start + 0.5]
        first = max(round((start - min(near)) * RATE), 0)
        return np.frombuffer(self._data[4 * first : 4 * (first + round((end - start) * RATE))], "f")

    def first_sound(self):
        """The time at which the first sample that is not zero came. It waits for one."""
        wait_for(lambda: any(self._data))
        index = (len(self._data) - len(self._data.lstrip(b"\0"))) // 4
        return wait_for(lambda: next((at for at, count in self._reads if count > index), None))

    def _read(self):
        while data := os.read(self._recorder.stdout.fileno(), 1 << 16):
            self._data += data
            self._reads.append((time.monotonic(), len(self._data) // 4))


def delay_ms(room, output, start, seconds=0.5):
    """The lag, up to 2.5 s, at which what `output` has from `start` best matches `room`."""
    heard, sent = output.between(start, start + seconds), room.between(start - 2.5, start + seconds)
    if not heard.any():
        return np.nan
    # Pre-emphasis sharpens the peak, which a voice's pitch would otherwise repeat.
    scores = correlate(np.diff(sent), np.diff(heard), mode="valid", method="fft")
    return 1000 * (len(scores) - 1 - int(np.argmax(scores))) / RATE


def _started(desktop, *command, **options):
    process = desktop.launch(*command, start_new_session=True, **options)
    with suppress(FileNotFoundError):  # Linux may schedule by session, and then ignores `nice`.
        Path(f"/proc/{process.pid}/autogroup").write_text(str(os.nice(0)))
    wait_for(lambda: f'process.id = "{process.pid}"' in desktop.pactl("list", "sink-inputs"), 120)
    return process


def _drain(screen):
    with suppress(OSError):
        while os.read(screen, 1 << 16):
            pass
