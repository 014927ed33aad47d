"""A command's manners: no name or server's words act on a terminal, and a pipe may close."""

import re

CLOSED_PIPE_STATUS = 128 + 13  # What a shell reports for any filter that SIGPIPE ends.
# Control characters, line separators, and the marks that reorder text.
_ACTIVE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    return _ACTIVE.sub(lambda found: repr(found[0])[1:-1], str(text))
