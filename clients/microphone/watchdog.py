"""Notices that the thread which tends the devices has hung in a driver.

PortAudio on ALSA never returns from starting a stream that fails to start, nor from closing one
whose server died before its first block. Nothing but the end of the process frees such a thread.
"""

import threading
from collections.abc import Callable

HUNG_SECONDS = 20.0
CHECK_SECONDS = 1.0


class Watchdog:
    """Calls `on_hang` once, on a thread of its own, if `feed` is not called for too long."""

    def __init__(self, on_hang: Callable[[], None]) -> None:
        self._on_hang = on_hang
        self._unfed_seconds = 0.0
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="voxsieve-watchdog", daemon=True).start()

    def feed(self) -> None:
        self._unfed_seconds = 0.0

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        while not self._closed.wait(CHECK_SECONDS):
            # Counted and not clocked, so that time in which the process was stopped is left out.
            self._unfed_seconds += CHECK_SECONDS
            if self._unfed_seconds >= HUNG_SECONDS:
                self._on_hang()
                return
