"""Whatever reaches one of our parsers, nothing comes out but a result or a named error.

These are quick and seeded. With `FUZZ_EXAMPLES=5000` each tries that many random inputs.
"""

import json
import os
from contextlib import suppress
from dataclasses import fields
from itertools import pairwise
from urllib.parse import urlencode

import numpy as np
import pytest
import signals
import soundfile
from frame_reading import messages_in
from graphs import write_model
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import voxsieve
from voxsieve.cli import main
from voxsieve.server.access import Access
from voxsieve.server.handshake import Handshake
from voxsieve.server.protocol import StreamOptions, parse_command, parse_options
from voxsieve.server.refusals import Refusal
from voxsieve.server.session import Session
from voxsieve.server.settings import Settings
from voxsieve.server.steps import run_steps
from voxsieve.streaming.encodings import ENCODINGS
from voxsieve.streaming.media.reader import open_recording
from voxsieve.streaming.spec import Spec

LONG_RUN = int(os.environ.get("FUZZ_EXAMPLES", 0))
fuzz = settings(
    max_examples=LONG_RUN or 50,
    derandomize=not LONG_RUN,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)

TEXTS = st.text(st.characters(exclude_categories=()), max_size=12)  # With lone surrogates.
NUMBERS = st.integers(-2, 300) | st.floats() | st.sampled_from([10**400, 2**63, 16_000, 192_000])
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=4,
)


@st.composite
def damaged(draw, whole, reach=None):
    """`whole`, with a few bytes among its first `reach` overwritten, and perhaps cut short."""
    data = bytearray(whole)
    patches = st.binary(min_size=1, max_size=4) | st.sampled_from([b"\xff" * 8, bytes(4), b"\x01"])
    places = st.integers(0, (reach or len(whole)) - 1)
    for place, patch in draw(st.lists(st.tuples(places, patches), max_size=4)):
        data[place : place + len(patch)] = patch
    return bytes(data[: draw(st.none() | st.integers(0, len(whole)))])


def damaged_text(text):
    return damaged(text.encode()).map(lambda data: data.decode(errors="replace"))


COMMANDS = st.fixed_dictionaries(
    {"type": st.sampled_from(["configure", "flush", "end"]) | VALUES},
    optional={"max_reduction_db": NUMBERS | VALUES},
).map(lambda message: json.dumps(message).encode())


@fuzz
@given(COMMANDS | COMMANDS.flatmap(damaged) | VALUES.map(lambda value: json.dumps(value).encode()))
def test_control_messages(text):
    with suppress(Refusal):
        decibels = parse_command(text).max_reduction_db
        assert decibels is None or decibels >= 0


OPTIONS = st.dictionaries(
    st.sampled_from([option.name for option in fields(StreamOptions)]),
    st.sampled_from([*ENCODINGS, "speech", "both", "each", "9" * 5000]) | NUMBERS | st.text(),
    max_size=3,
).map(lambda options: urlencode({"sample_rate": 16_000} | options))


@fuzz
@given(query=OPTIONS | OPTIONS.flatmap(damaged_text) | TEXTS)
def test_query_options(model, query):
    with suppress(Refusal):
        ready = Session(parse_options(query), model).outbox[0]
        assert 8_000 <= json.loads(ready, parse_constant=pytest.fail)["sample_rate"] <= 192_000


REQUEST = (
    b"GET /v1/stream?sample_rate=16000 HTTP/1.1\r\nHost: localhost:80\r\nUpgrade: websocket\r\n"
    b"Connection: Upgrade\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Protocol: voxsieve, bearer.secret\r\n"
    b"Origin: http://localhost:80\r\nAuthorization: Bearer secret\r\n\r\n"
)


@fuzz
@given(damaged(REQUEST))
def test_handshakes(data):
    handshake, access = Handshake(data), Access(Settings(token="secret"))
    assert handshake.answer.startswith(b"HTTP/1.1 101" if handshake.is_valid else b"HTTP/1.1 4")
    if handshake.is_valid:
        header = handshake.header
        with suppress(Refusal):
            access.check_site(header("Host"), header("Origin") or None)
            access.check_token(header("Authorization"), header("Sec-WebSocket-Protocol"))
            assert b"secret" in data
            parse_options(handshake.query)


HEADER_BYTES = st.sampled_from([0, 1, 2, 8, 9, 0x80, 0x81, 0x82, 0x89, 0xFE, 0xFF])


@fuzz
@given(st.lists(HEADER_BYTES | st.integers(0, 255), max_size=60).map(bytes))
def test_frames_read_alike_whole_or_byte_by_byte(data):
    def outcome(pieces):
        messages = []
        try:
            for message in messages_in(pieces, 1000):
                messages.append(message)
        except Refusal as refusal:
            messages.append(refusal.message)
        return messages

    assert outcome([data]) == outcome(bytes([byte]) for byte in data)


def answer(session, message):
    (session.receive_text if isinstance(message, Text) else session.receive_audio)(message)
    while session.has_work and not session.has_ended:
        if step := session.take(3):
            [result] = run_steps([step])
            assert not isinstance(result, Exception), result
            session.answer(step, *result)


class Text(bytes):
    """A text message, where plain bytes are audio."""


@fuzz
@given(
    name=st.sampled_from(list(ENCODINGS)),
    rate=st.sampled_from([8_000, 22_050]),
    cuts=st.lists(st.integers(0, 2000), max_size=8),
    data=damaged((signals.noise(1, 500) * 4).tobytes()),
)
def test_audio_bytes_cut_anywhere_give_what_denoise_gives_or_the_same_refusal(
    model, name, rate, cuts, data
):
    encoding, session = ENCODINGS[name], Session(StreamOptions(rate, name), model)
    try:
        expected = encoding.encode(voxsieve.denoise(encoding.decode(data), rate))
    except ValueError:  # Part of a sample, or floats that are out of range.
        expected = None
    try:
        for start, end in pairwise([0, *sorted(cuts), len(data)]):
            answer(session, data[start:end])
        answer(session, Text(b'{"type": "end"}'))
    except Refusal:
        assert expected is None
    else:
        assert b"".join(session.outbox[1:]) == expected


@fuzz
@given(
    options=st.builds(
        StreamOptions,
        sample_rate=st.just(8_000),
        encoding=st.sampled_from(list(ENCODINGS)),
        output=st.sampled_from(["speech", "rest", "both"]),
        events=st.sampled_from([None, "speech"]),
        reply=st.sampled_from([None, "each"]),
    ),
    messages=st.lists(COMMANDS.map(Text) | st.integers(0, 700).map(b"\x11".__mul__), max_size=8),
)
def test_messages_in_any_order_lose_no_sample(model, options, messages):
    session = Session(options, model)
    with suppress(Refusal):
        for message in [*messages, Text(b'{"type": "end"}')]:
            answer(session, message)
        sent = sum(len(message) for message in messages if not isinstance(message, Text))
        assert session.samples_out == sent // ENCODINGS[options.encoding].sample_bytes


@st.composite
def descriptions(draw):
    """Metadata with sizes that are mostly in range, and up to two fields of any kind."""
    hop = draw(st.integers(16, 4096))
    sound = {
        "format": 1,
        "family": "test",
        "filterbank": "stft",
        "features": draw(st.sampled_from(["levels", "spectra:62", "spectra:-1", "auditory:mfcc"])),
        "sample_rate": draw(st.integers(8_000, 48_000)),
        "hop_samples": hop,
        "window_samples": 2 * hop * draw(st.integers(1, 3)),
        "look_ahead_frames": draw(st.integers(0, 256)),
    }
    names = st.sampled_from(["format", "other", *(field.name for field in fields(Spec))])
    return json.dumps(sound | draw(st.dictionaries(names, VALUES, max_size=2)))


@fuzz
@given(
    text=descriptions() | descriptions().flatmap(damaged_text),
    rate=st.integers(8_000, 192_000),
)
def test_model_metadata(tmp_path, text, rate):
    path = write_model(tmp_path / "odd.onnx", metadata={"voxsieve": text}, shape=("count", "bins"))
    with suppress(voxsieve.InputError):
        model = voxsieve.load(path)
        Session(StreamOptions(model.spec.sample_rate), model)
        stream = model.stream(rate)
        audio = np.resize(signals.noise(1, 500), 3 * stream.hop_samples)
        assert np.isfinite(stream.process(audio)).all()


@pytest.fixture(scope="module")
def media_files(tmp_path_factory):
    """One file for each kind of header that `streaming/media/structure.py` reads."""
    folder = tmp_path_factory.mktemp("media")
    soundfile.write(folder / "a.wav", signals.noise(0.2, 16_000), 16_000)
    for suffix in ["rf64", "w64", "aiff", "flac", "ogg", "m4a", "webm", "avi", "wmv"]:
        assert main(["denoise", f"{folder}/a.wav", "-o", f"{folder}/a.{suffix}"]) == 0
    return {path.name: path.read_bytes() for path in sorted(folder.iterdir())}


@fuzz
@given(data=st.data())
def test_media_headers(media_files, tmp_path, data):
    whole = media_files[data.draw(st.sampled_from(list(media_files)))]
    path = tmp_path / "odd"
    path.write_bytes(data.draw(damaged(whole, data.draw(st.sampled_from([64, 500, None])))))
    with suppress(voxsieve.InputError), open_recording(path) as recording:
        for block, _ in zip(recording.blocks(), range(20), strict=False):
            assert block.shape[1] == recording.channels


@fuzz
@given(data=st.data())
def test_model_files(tmp_path, data):
    whole = write_model(tmp_path / "odd.onnx").read_bytes()
    with suppress(voxsieve.InputError):
        stream = voxsieve.Model(data.draw(damaged(whole))).stream(16_000)
        for samples in (160, 480):  # One frame, and several.
            assert len(stream.process(np.resize(signals.noise(1, 500), samples))) == samples
