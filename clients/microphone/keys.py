"""Reads single keys from a terminal, and applies them to a microphone."""

import math
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from voxsieve.clients.microphone.live import Microphone

STRENGTHS_DB = (0, 3, 6, 9, 12, 15, 20, 25, 30, 40, 50, math.inf)
UNKNOWN_STRENGTH_DB = 30  # Where the keys start from if a server has chosen.
# Arrows come as escape sequences, whose last letter must not be taken for a key.
_KEY = re.compile(r"\x1b[\[O][0-9;]*.|[\x00\xe0].|.", re.S)
_STRONGER = {"+", "=", "\x1b[A", "\x1bOA", "\x1b[C", "\x1bOC", "\xe0H", "\xe0M"}
_WEAKER = {"-", "_", "\x1b[B", "\x1bOB", "\x1b[D", "\x1bOD", "\xe0P", "\xe0K"}


def apply_keys(typed: str, microphone: Microphone) -> bool:
    """Return False if one of them means to quit."""
    for key in _KEY.findall(typed):
        now = microphone.max_reduction_db
        now = UNKNOWN_STRENGTH_DB if now is None else now
        if key in ("q", "Q"):
            return False
        if key in ("b", "B", " "):
            microphone.bypass = not microphone.bypass
        elif key in _STRONGER:
            microphone.max_reduction_db = min((db for db in STRENGTHS_DB if db > now), default=now)
        elif key in _WEAKER:
            microphone.max_reduction_db = max((db for db in STRENGTHS_DB if db < now), default=now)
    return True


if sys.platform == "win32":
    import msvcrt

    def owns_terminal() -> bool:
        return sys.stdin.isatty() and sys.stdout.isatty()

    @contextmanager
    def keyboard() -> Iterator[Callable[[float], str]]:
        """Yield a function that returns what is typed within so many seconds."""

        def read(seconds: float) -> str:
            time.sleep(seconds)
            typed = ""
            while msvcrt.kbhit():
                typed += msvcrt.getwch()
            return typed

        yield read

else:
    import select
    import termios
    import tty

    def owns_terminal() -> bool:
        """False in the background too, where touching the terminal would stop the process."""
        with suppress(OSError):
            return sys.stdout.isatty() and os.tcgetpgrp(0) == os.getpgrp()
        return False

    @contextmanager
    def keyboard() -> Iterator[Callable[[float], str]]:
        """Yield a function that returns what is typed within so many seconds."""
        before = termios.tcgetattr(0)

        def read(seconds: float) -> str:
            if not owns_terminal():
                time.sleep(seconds)
                return ""
            # A shell puts line editing back on while Ctrl-Z has us stopped.
            if termios.tcgetattr(0)[tty.LFLAG] & termios.ICANON:
                tty.setcbreak(0, termios.TCSANOW)
            is_ready = select.select([0], [], [], seconds)[0] and owns_terminal()
            return os.read(0, 256).decode(errors="ignore") if is_ready else ""

        try:
            yield read
        finally:
            if owns_terminal():
                termios.tcsetattr(0, termios.TCSAFLUSH, before)
