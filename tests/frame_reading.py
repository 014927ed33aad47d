"""Feeds the server's frame reader as a socket would."""

from voxsieve.server.frames import FrameReader


def messages_in(pieces, max_message_bytes):
    """Yield each whole message as `(opcode, payload)`."""
    reader, unfinished = FrameReader(max_message_bytes), {}
    for piece in pieces:
        reader.unread += piece
        while len(reader.unread) >= reader.needed_bytes:
            if read := reader.read():
                opcode, payload, is_last = read
                unfinished[opcode] = unfinished.get(opcode, b"") + payload
                if is_last:
                    yield opcode, unfinished.pop(opcode)
