"""One WebSocket's bytes, framed by the websockets package and read only on demand."""

import asyncio
import socket
from collections import deque
from collections.abc import Sequence

from websockets.exceptions import PayloadTooBig
from websockets.frames import Frame, Opcode
from websockets.http11 import Request, Response
from websockets.protocol import State
from websockets.server import ServerProtocol
from websockets.typing import Subprotocol

from voxsieve.server.protocol import SUBPROTOCOL
from voxsieve.server.refusals import Cause, Refusal
from voxsieve.server.settings import MIB, Settings

UNREAD_BYTES = 1 << 16  # Beyond this the socket is left unread, and TCP slows the client.
SLICE_BYTES = 1024  # Parsed at a time. It may hold 170 messages, so more would stall the loop.
SOCKET_BUFFER_BYTES = 1 << 17  # The kernel's own would grow to megabytes, and hide a slow reader.

Message = tuple[Opcode, bytes | bytearray]


class Wire:
    """The socket of a connection, from the handshake to the close."""

    def __init__(self, transport: asyncio.Transport, settings: Settings) -> None:
        self._transport = transport
        self._max_message_bytes = int(settings.max_message_mib * MIB)
        self._framing = ServerProtocol(
            max_size=self._max_message_bytes, select_subprotocol=_select_subprotocol
        )
        self._unread = bytearray()
        self._frames: deque[Frame] = deque()
        self._fragments = bytearray()
        self._opcode = Opcode.BINARY
        self._partial_bytes = 0
        self._written_bytes = 0
        self._is_held = False
        self._is_broken = False
        unsent = int(settings.max_unsent_mib * MIB)
        transport.set_write_buffer_limits(high=unsent, low=unsent)
        connection = transport.get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_BUFFER_BYTES)

    @property
    def has_input(self) -> bool:
        return bool(self._frames or self._unread)

    @property
    def unsent_bytes(self) -> int:
        return self._transport.get_write_buffer_size()

    @property
    def sent_bytes(self) -> int:
        return self._written_bytes - self.unsent_bytes

    @property
    def queued_bytes(self) -> int:
        return len(self._unread) + self._partial_bytes + len(self._fragments) + self.unsent_bytes

    def read_handshake(self, data: bytes) -> tuple[Request, Response] | None:
        """Return the request, and the response that accepts it. A bad one is answered here."""
        self._framing.receive_data(data)
        match self._framing.events_received():
            case [Request() as request]:
                response = self._framing.accept(request)
                if response.status_code == 101:
                    return request, response
                self._framing.send_response(response)
        self._write()
        self._transport.close()
        return None

    def accept(self, response: Response) -> None:
        self._framing.send_response(response)
        self._write()

    def reject(self, status: int, json_body: str) -> None:
        response = self._framing.reject(status, json_body)
        del response.headers["Content-Type"]
        response.headers["Content-Type"] = "application/json"
        self.accept(response)
        self._transport.close()

    def store(self, data: bytes) -> None:
        if self._is_broken:
            return
        self._unread += data
        if len(self._unread) > UNREAD_BYTES:
            self._transport.pause_reading()

    def hold_input(self) -> None:
        """Read no more from the socket until `close`."""
        self._is_held = True
        self._transport.pause_reading()

    def read(self) -> Message | None:
        """Do one small piece of parsing, while `has_input`. Return the message it completes."""
        if not self._frames:
            self._parse_slice()
            if not self._frames:
                return None
        frame = self._frames.popleft()
        opcode = frame.opcode
        if opcode is Opcode.BINARY or opcode is Opcode.TEXT:
            if frame.fin:
                return opcode, frame.data  # type: ignore[return-value]
            self._opcode, self._fragments = opcode, bytearray(frame.data)
        elif opcode is Opcode.CONT:
            self._fragments += frame.data
            if frame.fin:
                whole, self._fragments = self._fragments, bytearray()
                return self._opcode, whole
        return None

    def send(self, messages: list[bytes | str]) -> None:
        if self._framing.state is not State.OPEN:
            return
        for message in messages:
            if isinstance(message, str):
                self._framing.send_text(message.encode())
            else:
                self._framing.send_binary(message)
        self._write()

    def ping(self) -> None:
        if self._framing.state is State.OPEN:
            self._framing.send_ping(b"")
            self._write()

    def close(self, last_message: str, code: int, reason: str) -> None:
        """Say goodbye, and read on: closing a socket with unread input would destroy the rest."""
        if self._framing.state is State.OPEN:
            self._framing.send_text(last_message.encode())
            self._framing.send_close(code, reason)
            self._write()
        elif self._is_broken and not self._transport.is_closing():
            # The parser has queued its own close, and would refuse a message ahead of that.
            self._transport.write(Frame(Opcode.TEXT, last_message.encode()).serialize(mask=False))
            self._write()
            self._transport.write_eof()
        self._is_held = False
        self._resume_reading()

    def abort(self) -> None:
        self._transport.abort()

    def client_close_code(self) -> int | None:
        return self._framing.close_rcvd.code if self._framing.close_rcvd else None

    def _parse_slice(self) -> None:
        piece = self._unread[:SLICE_BYTES]
        del self._unread[:SLICE_BYTES]
        if len(piece) == SLICE_BYTES:
            self._resume_reading()
        framing = self._framing
        framing.receive_data(piece)
        if framing.parser_exc:
            self._is_broken = True
            self._unread.clear()
            raise self._explain(framing.parser_exc)
        frames = framing.events_received()
        self._frames += frames  # type: ignore[arg-type]
        self._partial_bytes = 0 if frames else self._partial_bytes + len(piece)
        self._write()  # Pongs, or the echo of a close.
        if framing.close_rcvd:
            self._transport.close()

    def _explain(self, failure: Exception) -> Refusal:
        if isinstance(failure, PayloadTooBig):
            return Refusal(
                Cause.TOO_BIG,
                f"the message is too big: the limit is {self._max_message_bytes:,} bytes. "
                "Send smaller ones, or raise --max-message-mib.",
            )
        cause = Cause.BAD_DATA if isinstance(failure, UnicodeDecodeError) else Cause.BAD_FRAME
        return Refusal(cause, f"a WebSocket frame is malformed: {failure}.")

    def _resume_reading(self) -> None:
        if len(self._unread) <= UNREAD_BYTES and not self._is_held:
            self._transport.resume_reading()

    def _write(self) -> None:
        if (pieces := self._framing.data_to_send()) and not self._transport.is_closing():
            data = b"".join(pieces)
            self._written_bytes += len(data)
            self._transport.write(data)


def _select_subprotocol(_: ServerProtocol, offered: Sequence[Subprotocol]) -> Subprotocol | None:
    """A browser hangs up unless one of its offers is chosen."""
    return min(offered, key=lambda name: name != SUBPROTOCOL, default=None)
