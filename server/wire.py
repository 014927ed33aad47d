"""One WebSocket's socket: bounded buffers each way, pings, and the closing handshake."""

import asyncio
import socket

from websockets.exceptions import ProtocolError
from websockets.frames import Close

from voxsieve.server.frames import BINARY, CLOSE, PING, PONG, TEXT, FrameReader, Piece, pack
from voxsieve.server.refusals import Cause, Refusal
from voxsieve.server.settings import MIB, Settings

UNREAD_BYTES = 1 << 16  # Beyond this the socket is left unread, and TCP slows the client.
SOCKET_BUFFER_BYTES = 1 << 17  # The kernel's own would grow to megabytes, and hide a slow reader.


class Wire:
    """Give it the client's bytes, and `read` while it `has_input`.

    Attributes:
        client_close_code: None until the client has said goodbye.
    """

    def __init__(self, transport: asyncio.Transport, settings: Settings) -> None:
        self.has_input = False
        self.received_bytes = 0
        self.client_close_code: int | None = None
        self._transport = transport
        self._reader = FrameReader(int(settings.max_message_mib * MIB))
        self._written_bytes = 0
        self._is_full = self._is_held = self._is_deaf = self._has_closed = False
        unsent = int(settings.max_unsent_mib * MIB)
        transport.set_write_buffer_limits(high=unsent, low=unsent)
        connection = transport.get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_BUFFER_BYTES)

    @property
    def unsent_bytes(self) -> int:
        return self._transport.get_write_buffer_size()

    @property
    def sent_bytes(self) -> int:
        return self._written_bytes - self.unsent_bytes

    @property
    def queued_bytes(self) -> int:
        return len(self._reader.unread) + self.unsent_bytes

    def store(self, data: bytes) -> None:
        if not self._is_deaf:
            self.received_bytes += len(data)
            self._reader.unread += data
            self._regulate()

    def hold_input(self) -> None:
        """Take no more from the socket until `close`."""
        self._is_held = True
        self._transport.pause_reading()

    def read(self) -> Piece | None:
        """Take one piece, and return it if it is text or binary."""
        try:
            piece = self._reader.read()
            if piece and piece[0] >= CLOSE:
                self._obey(*piece[:2])
                return None
            return piece
        except Refusal:
            self._stop_listening()  # There is no telling where the next frame starts.
            raise
        finally:
            self._regulate()

    def send(self, messages: list[bytes | str]) -> None:
        self.write(b"".join([_pack_message(message) for message in messages]))

    def ping(self) -> None:
        self.write(pack(PING, b""))

    def write(self, data: bytes) -> None:
        if not (self._has_closed or self._transport.is_closing()):
            self._written_bytes += len(data)
            self._transport.write(data)

    def close(self, last_message: str, code: int, reason: str) -> None:
        """Say goodbye, and read on: closing a socket with unread input would destroy the rest."""
        self.write(_pack_message(last_message) + pack(CLOSE, Close(code, reason).serialize()))
        self._has_closed, self._is_held = True, False
        if self._is_deaf and not self._transport.is_closing():
            self._transport.write_eof()  # Its answer cannot be read, so it must hang up first.
        if not self._is_full:
            self._transport.resume_reading()

    def hang_up(self) -> None:
        """Close the socket once all is sent."""
        self._stop_listening()
        self._transport.close()

    def abort(self) -> None:
        self._transport.abort()

    def _obey(self, opcode: int, payload: bytes) -> None:
        if opcode == PING:
            self.write(pack(PONG, payload))
        elif opcode == CLOSE:
            try:
                self.client_close_code = Close.parse(payload).code
            except (ProtocolError, UnicodeDecodeError) as error:
                raise Refusal(Cause.BAD_FRAME, f"a close frame is malformed: {error}.") from error
            self.write(pack(CLOSE, payload))
            self.hang_up()

    def _stop_listening(self) -> None:
        self._is_deaf = True
        self._reader.unread.clear()

    def _regulate(self) -> None:
        size = len(self._reader.unread)
        self.has_input = size >= self._reader.needed_bytes
        is_full = size > UNREAD_BYTES
        if is_full != self._is_full:
            self._is_full = is_full
            if is_full:
                self._transport.pause_reading()
            elif not self._is_held:
                self._transport.resume_reading()


def _pack_message(message: bytes | str) -> bytes:
    return pack(TEXT, message.encode()) if isinstance(message, str) else pack(BINARY, message)
