"""The HTTP exchange that opens a WebSocket, by the websockets package."""

from collections.abc import Sequence

from websockets.http11 import Request
from websockets.server import ServerProtocol
from websockets.typing import Subprotocol

from voxsieve.server.protocol import SUBPROTOCOL


class Handshake:
    """A client's request, and the answer that the WebSocket standard gives it.

    Attributes:
        is_valid: Whether `answer` is the upgrade, and not an HTTP error.
    """

    def __init__(self, data: bytes) -> None:
        self._protocol = ServerProtocol(select_subprotocol=_select_subprotocol)
        self._protocol.receive_data(data)
        match self._protocol.events_received():
            case [Request() as request]:
                self._headers = request.headers
                self.path, _, self.query = request.path.partition("?")
                response = self._protocol.accept(request)
            case _:
                response = self._protocol.reject(400, "The request is malformed or too long.\n")
        self.is_valid = response.status_code == 101
        self.answer = response.serialize()

    def header(self, name: str) -> str:
        return ", ".join(self._headers.get_all(name))

    def rejection(self, status: int, json_body: str) -> bytes:
        response = self._protocol.reject(status, json_body)
        del response.headers["Content-Type"]
        response.headers["Content-Type"] = "application/json"
        return response.serialize()


def _select_subprotocol(_: ServerProtocol, offered: Sequence[Subprotocol]) -> Subprotocol | None:
    """A browser hangs up unless one of its offers is chosen."""
    return min(offered, key=lambda name: name != SUBPROTOCOL, default=None)
