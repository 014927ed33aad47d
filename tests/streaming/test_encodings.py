import io
import struct

import numpy as np
import pytest
import soundfile

from voxsieve.streaming.encodings import ENCODINGS

G711 = [("mulaw", "ULAW"), ("alaw", "ALAW")]
EVERY_CODE = bytes(range(256))


@pytest.mark.parametrize(("name", "subtype"), G711)
def test_g711_decodes_as_libsndfile_does(name, subtype):
    expected, _ = soundfile.read(
        io.BytesIO(EVERY_CODE),
        dtype="int16",
        format="RAW",
        subtype=subtype,
        samplerate=8000,
        channels=1,
    )
    np.testing.assert_array_equal(ENCODINGS[name].decode(EVERY_CODE), expected)


@pytest.mark.parametrize(("name", "subtype"), G711)
def test_g711_encodes_as_libsndfile_does(name, subtype):
    # libsndfile mirrors by two's complement, and the standard by one's.
    magnitudes = np.arange(1, 32768, dtype=np.int16)
    file = io.BytesIO()
    soundfile.write(file, np.append(magnitudes, -magnitudes), 8000, subtype, format="RAW")
    assert ENCODINGS[name].encode(np.append(magnitudes, ~magnitudes)) == file.getvalue()


@pytest.mark.parametrize("name", ["mulaw", "alaw"])
def test_g711_loses_nothing_on_a_second_pass(name):
    encoding = ENCODINGS[name]
    values = encoding.decode(EVERY_CODE)
    np.testing.assert_array_equal(encoding.decode(encoding.encode(values)), values)


@pytest.mark.parametrize(("name", "layout"), [("s16le", "<3h"), ("f32le", "<3f")])
def test_linear_encodings_are_little_endian(name, layout):
    data, encoding = struct.pack(layout, 1, -2, 300), ENCODINGS[name]
    assert encoding.decode(data).tolist() == [1, -2, 300]
    assert encoding.encode(encoding.decode(data)) == data
    assert encoding.sample_bytes * 3 == len(data)
