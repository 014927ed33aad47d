"""Makes Ctrl-C, a kill and a closed terminal all end a command by way of its clean-up."""

import _thread
import signal
import threading
from types import FrameType

RETRY_SECONDS = 0.01


def catch_stop_signals() -> None:
    """Leave alone those that are ignored, as by nohup."""
    for stop in signal.Signals:
        if (
            stop.name in {"SIGINT", "SIGTERM", "SIGHUP"}
            and signal.getsignal(stop) != signal.SIG_IGN
        ):
            signal.signal(stop, _interrupt)


def _interrupt(number: int, frame: FrameType | None) -> None:
    while frame and not frame.f_globals.get("__name__", "").startswith("llvmlite"):
        frame = frame.f_back
    if not frame:
        raise KeyboardInterrupt
    # The compiler's callbacks swallow an exception, and numba then fails with one of its own.
    retry = threading.Timer(RETRY_SECONDS, _thread.interrupt_main, [number])
    retry.daemon = True
    retry.start()
