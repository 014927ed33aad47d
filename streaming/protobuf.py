"""The wire format of an ONNX file. The onnx package is large, and a plain install lacks it."""

Message = dict[int, list[bytes]]
"""The values of each field, by its key. A number stays as it was encoded."""

_NUMBER, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def sized(field: int) -> int:
    """The key of a field that holds text, bytes or a message."""
    return field << 3 | _SIZED


def number(field: int) -> int:
    """The key of a field that holds an integer."""
    return field << 3 | _NUMBER


def parse(data: bytes) -> Message:
    """Raise LookupError if the data is cut short or uses a form that ONNX does not."""
    message: Message = {}
    end = 0
    while end < len(data):
        key, start = _read_number(data, end)
        if key & 7 == _NUMBER:
            end = _read_number(data, start)[1]
        elif key & 7 == _SIZED:
            size, start = _read_number(data, start)
            end = start + size
        else:
            end = start + _FIXED_BYTES[key & 7]
        message.setdefault(key, []).append(data[start:end])
    if end > len(data):
        raise IndexError("the message is cut short")
    return message


def serialize(message: Message) -> bytes:
    parts = []
    for key, values in message.items():
        for value in values:
            size = _write_number(len(value)) if key & 7 == _SIZED else b""
            parts += [_write_number(key), size, value]
    return b"".join(parts)


def _read_number(data: bytes, start: int) -> tuple[int, int]:
    value = 0
    for count in range(10):
        value |= (data[start + count] & 0x7F) << 7 * count
        if data[start + count] < 0x80:
            return value, start + count + 1
    raise IndexError("a number has more than 64 bits")


def _write_number(value: int) -> bytes:
    return (
        bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _write_number(value >> 7)
    )
