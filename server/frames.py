"""WebSocket frames (RFC 6455, section 5), with no extensions and no I/O.

The websockets package parses all that it is given at once, so a flood of tiny messages would stall
every stream, and its parser costs half as much as cleaning the audio. This one reads on demand.
"""

import struct

from websockets.frames import apply_mask  # type: ignore[attr-defined]

from voxsieve.server.refusals import Cause, Refusal

CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10
PIECE_BYTES = 1 << 15  # Copying a long message at once would stall the loop. A multiple of 4.

Piece = tuple[int, bytes, bool]
"""An opcode, some of its message, and whether that is the last of it."""

_FINAL = _MASKED = 0x80
_LONGEST_SHORT, _TWO_BYTE_LENGTH, _EIGHT_BYTE_LENGTH = 125, 126, 127
_SHORTEST_HEADER = 2


def pack(opcode: int, payload: bytes) -> bytes:
    size = len(payload)
    if size <= _LONGEST_SHORT:
        return struct.pack("!BB", _FINAL | opcode, size) + payload
    if size < 1 << 16:
        return struct.pack("!BBH", _FINAL | opcode, _TWO_BYTE_LENGTH, size) + payload
    return struct.pack("!BBQ", _FINAL | opcode, _EIGHT_BYTE_LENGTH, size) + payload


class FrameReader:
    """Add a client's bytes to `unread`, and `read` while there are `needed_bytes` of them."""

    def __init__(self, max_message_bytes: int) -> None:
        self.unread = bytearray()
        self.needed_bytes = _SHORTEST_HEADER
        self._max_message_bytes = max_message_bytes
        self._open_opcode = CONTINUATION  # That of a message which is still missing fragments.
        self._message_bytes = 0
        self._opcode, self._is_final, self._mask, self._left_bytes = BINARY, True, bytearray(), 0

    def read(self) -> Piece | None:
        """Take the next piece, unless it turns out that more bytes are needed for it."""
        if not self._left_bytes and not self._read_header():
            return None
        size = self._left_bytes if self._left_bytes < PIECE_BYTES else PIECE_BYTES
        if len(self.unread) < size:
            self.needed_bytes = size
            return None
        payload = apply_mask(self.unread[:size], self._mask)
        del self.unread[:size]
        self._left_bytes -= size
        self.needed_bytes = 1 if self._left_bytes else _SHORTEST_HEADER
        return self._opcode, payload, self._is_final and not self._left_bytes

    def _read_header(self) -> bool:
        unread = self.unread
        opcode, is_final = unread[0] & ~_FINAL, unread[0] >= _FINAL
        if unread[1] < _MASKED:
            raise _malformed("masking is missing")
        size = unread[1] - _MASKED
        end = 6 if size <= _LONGEST_SHORT else 8 if size == _TWO_BYTE_LENGTH else 14
        if len(unread) < end:
            self.needed_bytes = end
            return False
        if size > _LONGEST_SHORT:
            size = int.from_bytes(unread[2 : end - 4])
        if opcode <= BINARY:
            opcode = self._join_message(opcode, is_final, size)
        elif not CLOSE <= opcode <= PONG:
            raise _malformed("its opcode or extension is unknown")
        elif size > _LONGEST_SHORT or not is_final:
            raise _malformed("a control frame must be short and whole")
        self._opcode, self._is_final, self._left_bytes = opcode, is_final, size
        self._mask = unread[end - 4 : end]
        del unread[:end]
        return True

    def _join_message(self, opcode: int, is_final: bool, size: int) -> int:
        """Return the opcode of the message that a data frame starts or continues."""
        if (opcode == CONTINUATION) == (self._open_opcode == CONTINUATION):
            raise _malformed("fragments are out of order")
        self._message_bytes = size if opcode else size + self._message_bytes
        if self._message_bytes > self._max_message_bytes:
            raise Refusal(
                Cause.TOO_BIG,
                f"the message is too big: the limit is {self._max_message_bytes:,} bytes. "
                "Send smaller ones, or raise --max-message-mib.",
            )
        opcode = opcode or self._open_opcode
        self._open_opcode = CONTINUATION if is_final else opcode
        return opcode


def _malformed(cause: str) -> Refusal:
    return Refusal(Cause.BAD_FRAME, f"a WebSocket frame is malformed: {cause}.")
