"""Keeps a file's name or a server's words from acting on a terminal."""

import re

# Control characters, line separators, and the marks that reorder text.
_ACTIVE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    return _ACTIVE.sub(lambda found: repr(found[0])[1:-1], str(text))
