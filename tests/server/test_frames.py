"""The frame reader and writer, against those of the websockets package."""

import pytest
from frame_reading import messages_in
from websockets.frames import Frame, Opcode

from voxsieve.server.frames import BINARY, PING, TEXT, pack
from voxsieve.server.refusals import Refusal

SIZES = [0, 1, 125, 126, 127, 32_769, 65_535, 65_536]


def read_all(data, piece_bytes=1 << 20, max_message_bytes=1 << 20):
    pieces = (data[start : start + piece_bytes] for start in range(0, len(data), piece_bytes))
    return list(messages_in(pieces, max_message_bytes))


def from_client(opcode, payload=b"", fin=True):
    return Frame(opcode, payload, fin).serialize(mask=True)


@pytest.mark.parametrize("size", SIZES)
def test_frames_are_written_as_websockets_writes_them(size):
    assert pack(BINARY, b"x" * size) == Frame(Opcode.BINARY, b"x" * size).serialize(mask=False)


@pytest.mark.parametrize("piece_bytes", [1, 3, 1000, 1 << 20])
def test_frames_are_read_however_they_are_cut(piece_bytes):
    payloads = [(bytes(range(256)) * 256)[:size] for size in SIZES]
    data = b"".join(from_client(Opcode.BINARY, payload) for payload in payloads)
    assert read_all(data, piece_bytes) == [(BINARY, payload) for payload in payloads]


def test_fragments_are_joined_around_a_ping():
    data = from_client(Opcode.TEXT, b"a", fin=False) + from_client(Opcode.CONT, fin=False)
    data += from_client(Opcode.PING, b"four") + from_client(Opcode.CONT, b"b")
    assert read_all(data * 2, max_message_bytes=2) == [(PING, b"four"), (TEXT, b"ab")] * 2


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"\x82\x00", "masking"),
        (b"\x83\x80" + bytes(4), "opcode"),
        (b"\xc2\x80" + bytes(4), "extension"),
        (b"\x09\x80" + bytes(4), "control frame"),
        (b"\x89\xfe\x00\x7e" + bytes(4), "control frame"),
        (b"\x82\xff" + b"\xff" * 12, "too big"),
        (from_client(Opcode.CONT), "out of order"),
        (from_client(Opcode.BINARY, fin=False) * 2, "out of order"),
    ],
    ids=range(8),
)
def test_a_malformed_frame_is_refused_from_its_header(data, words):
    with pytest.raises(Refusal, match=words):
        read_all(data)
