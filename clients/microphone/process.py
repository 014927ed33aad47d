"""Runs a microphone as a whole process, whose standard error, logging and collector are ours."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress

from voxsieve.clients.microphone.display import show
from voxsieve.clients.microphone.keys import owns_terminal
from voxsieve.clients.microphone.live import Microphone

SWITCH_SECONDS = 0.001  # The longest that drawing keeps an audio callback from the interpreter.
STOP_SIGNALS = [stop for stop in signal.Signals if stop.name in {"SIGINT", "SIGTERM", "SIGHUP"}]


def run_until_stopped(microphone: Microphone) -> None:
    """Show the display in a terminal, and otherwise log. Ctrl-C and SIGTERM end it well."""
    has_display = owns_terminal()
    sys.setswitchinterval(SWITCH_SECONDS)
    with ExitStack() as stack:
        stack.enter_context(_without_driver_chatter())
        stack.enter_context(_logging(logging.ERROR if has_display else logging.INFO))
        gc.collect()
        gc.freeze()  # A full collection over numba's tables would outlast several blocks.
        microphone.start()
        gc.freeze()
        try:
            with suppress(KeyboardInterrupt):
                if has_display:
                    show(microphone)
                while not has_display and not microphone.wait(1):
                    pass
        finally:
            for stop in STOP_SIGNALS:  # A second Ctrl-C must not cut the recording's end off.
                stack.callback(signal.signal, stop, signal.signal(stop, signal.SIG_IGN))
            microphone.stop()


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        with suppress(OSError):  # Whoever read the log has gone, and the call goes on.
            # The display puts its own `sys.stderr` in place, to print above itself.
            print(prefix + record.getMessage(), file=sys.stderr, flush=True)


@contextmanager
def _logging(level: int) -> Iterator[None]:
    log, handler = logging.getLogger("voxsieve.microphone"), _Lines()
    log.setLevel(level)
    log.addHandler(handler)
    # The client's own warnings would repeat the status.
    logging.getLogger("voxsieve.client").setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.removeHandler(handler)


@contextmanager
def _without_driver_chatter() -> Iterator[None]:
    """ALSA and PortAudio print source lines to descriptor 2 when a device goes. Python's stays."""
    kept = os.fdopen(os.dup(2), "w", buffering=1, errors="replace")
    with kept, redirect_stderr(kept):
        null = os.open(os.devnull, os.O_WRONLY)
        os.dup2(null, 2)
        os.close(null)
        try:
            yield
        finally:
            os.dup2(kept.fileno(), 2)
