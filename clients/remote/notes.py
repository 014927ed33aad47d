"""Shows the client's warnings as a command's notes."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from voxsieve.clients.remote.link import log

REPEAT_SECONDS = 30  # Every channel of a file has the same news.


class _Notes(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._shown_at: dict[str, float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        now, note = record.created, record.getMessage()
        self._shown_at = {n: at for n, at in self._shown_at.items() if now - at < REPEAT_SECONDS}
        if note not in self._shown_at:
            self._shown_at[note] = now
            print(f"note: {note}", file=sys.stderr)  # A progress bar swaps `sys.stderr`.


@contextmanager
def printing_notes() -> Iterator[None]:
    log.addHandler(handler := _Notes())
    try:
        yield
    finally:
        log.removeHandler(handler)
