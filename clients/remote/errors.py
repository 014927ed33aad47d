"""What goes wrong between a client and a server."""

from voxsieve.clients.terminal import printable
from voxsieve.server.refusals import Cause

LONGEST_QUOTE = 300
# Another attempt may succeed after these.
_PASSING = {"dropped", "unreachable", *(cause.label for cause in Cause if cause.may_pass)}


class ServerError(ConnectionError):
    """The server refused, failed or could not be reached. The message says which, and why.

    Attributes:
        cause: The `cause` of the server's own error, such as `bad_token` or `full`. Or else
            `unreachable`, `dropped`, `bad_certificate` or `not_voxsieve`.
    """

    def __init__(self, message: str, cause: str = "dropped") -> None:
        super().__init__(message)
        self.cause = cause

    @property
    def may_pass(self) -> bool:
        return self.cause in _PASSING


def quoted(text: object) -> str:
    """Make a stranger's words safe for a terminal or a log: one short line, with no escapes."""
    return printable(str(text)[:LONGEST_QUOTE])
