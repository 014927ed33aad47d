"""The protocol, with no socket."""

import json
from itertools import pairwise

import numpy as np
import pytest
import signals

import voxsieve
from voxsieve.server.protocol import parse_options
from voxsieve.server.refusals import Refusal
from voxsieve.server.session import Session
from voxsieve.server.steps import run_steps
from voxsieve.streaming.encodings import ENCODINGS

END, FLUSH = '{"type": "end"}', '{"type": "flush"}'


def open_session(model, query):
    session = Session(parse_options(query), model)
    return session, json.loads(session.outbox.pop())


def exchange(session, *messages):
    """Return the replies to some messages."""
    for message in messages:
        if isinstance(message, str):
            session.receive_text(message.encode())
        else:
            session.receive_audio(message)
        while session.has_work and not session.has_ended:
            if step := session.take(7):
                session.answer(step, *run_steps([step])[0])
    replies, session.outbox = session.outbox, []
    return replies


def cut_anywhere(data):
    cuts = np.sort(np.random.default_rng(0).integers(0, len(data), 40))
    return [data[start:end] for start, end in pairwise([0, 0, 1, 2, *cuts + 2, len(data) + 2])]


def int16(replies):
    return np.frombuffer(b"".join(replies), np.int16)


@pytest.mark.parametrize("name", ["s16le", "mulaw", "alaw"])
@pytest.mark.parametrize("sample_rate", [8_000, 16_000, 22_050, 48_000])
def test_output_equals_denoise_however_the_bytes_are_cut(model, audio, name, sample_rate):
    encoding = ENCODINGS[name]
    data = encoding.encode(audio)
    session, _ = open_session(model, f"sample_rate={sample_rate}&encoding={name}")
    expected = encoding.encode(voxsieve.denoise(encoding.decode(data), sample_rate))
    assert b"".join(exchange(session, *cut_anywhere(data), END)) == expected
    assert session.samples_in == session.samples_out == len(audio)


@pytest.mark.parametrize("length", [0, 1, 159, 160, 161, 4000])
def test_float_output_equals_denoise_at_any_length(model, length):
    audio = (signals.noisy(1, 16_000)[8000:][:length] + 0.1).astype(np.float32)
    session, _ = open_session(model, "sample_rate=16000&encoding=f32le")
    output = np.frombuffer(b"".join(exchange(session, audio.tobytes(), END)), np.float32)
    np.testing.assert_allclose(output, voxsieve.denoise(audio, 16_000), atol=1e-6)
    assert session.has_ended


def test_output_is_sent_as_soon_as_its_frame_is_finished(model, audio):
    session, ready = open_session(model, "sample_rate=16000")
    assert ready["delay_ms"] == 20
    assert len(int16(exchange(session, audio[:319].tobytes()))) == 0
    assert len(int16(exchange(session, audio[319:320].tobytes()))) == 160


def test_rest_and_both_are_those_of_separate(model, audio):
    speech, rest = voxsieve.separate(audio, 16_000, max_reduction_db=12)
    for output, expected in [("rest", rest), ("both", np.stack([speech, rest], 1))]:
        session, ready = open_session(
            model, f"sample_rate=16000&max_reduction_db=12&output={output}"
        )
        np.testing.assert_array_equal(
            int16(exchange(session, audio.tobytes(), END)), expected.ravel()
        )
        assert ready["channels"] == expected.ndim


@pytest.mark.parametrize("looks_ahead", [False, True])
@pytest.mark.parametrize("output", ["speech", "both"])
def test_reply_each_answers_every_message_in_kind(
    model, look_ahead_model_path, audio, looks_ahead, output
):
    model = voxsieve.load(look_ahead_model_path) if looks_ahead else model
    session, ready = open_session(model, f"sample_rate=16000&reply=each&output={output}")
    replies, channels = [], ready["channels"]
    for message in cut_anywhere(audio.tobytes()):
        [reply] = exchange(session, message)
        assert len(reply) == channels * len(message)
        replies.append(reply)
    late = int16(replies + exchange(session, END))[::channels]
    assert not late[: ready["delay_samples"]].any()
    expected = voxsieve.denoise(audio, 16_000, model=model)
    np.testing.assert_array_equal(late[ready["delay_samples"] :], expected)


def test_flush_gives_the_tail_and_starts_a_new_recording(model, audio):
    session, _ = open_session(model, "sample_rate=16000")
    first, second = audio[:5001], audio[5001:]
    half, others = second.tobytes()[:1], second.tobytes()[1:]
    replies = exchange(session, first.tobytes() + half, FLUSH, FLUSH)
    np.testing.assert_array_equal(int16(replies), voxsieve.denoise(first, 16_000))
    assert not session.has_ended
    replies = exchange(session, others, END)
    np.testing.assert_array_equal(int16(replies), voxsieve.denoise(second, 16_000))


def test_configure_takes_effect_where_it_was_sent(model, audio):
    session, ready = open_session(model, "sample_rate=16000&max_reduction_db=0")
    configure = '{"type": "configure", "max_reduction_db": 30}'
    output = int16(
        exchange(session, audio[:8000].tobytes(), configure, audio[8000:].tobytes(), END)
    )
    assert ready["max_reduction_db"] == 0
    np.testing.assert_array_equal(output[:7840], audio[:7840])
    expected = voxsieve.denoise(audio, 16_000, max_reduction_db=30)
    np.testing.assert_array_equal(output[9000:], expected[9000:])


def test_speech_events_give_the_probability_and_its_place(model, audio):
    session, _ = open_session(model, "sample_rate=16000&events=speech")
    replies = exchange(session, audio[:6400].tobytes())
    events = [json.loads(reply) for reply in replies if isinstance(reply, str)]
    assert [event["sample"] for event in events] == list(range(160, 6400, 320))
    stream = model.stream(16_000)
    for event, chunk in zip(events, audio[:6400].reshape(-1, 320), strict=True):
        stream.process(chunk)
        assert event["probability"] == pytest.approx(stream.speech_probability, abs=1e-3)


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("", "sample_rate is missing"),
        ("sample_rate=16k", "whole number"),
        ("sample_rate=100", "8000"),
        ("sample_rate=" + "9" * 5000, "whole number"),
        ("sample_rate=16000&sample_rate=8000", "twice"),
        ("sample_rate=16000&encoding=opus", "s16le, f32le, mulaw, alaw"),
        ("sample_rate=16000&max_reduction_db=nan", "max_reduction_db"),
        ("sample_rate=16000&max_reduction_db=-1", "max_reduction_db"),
        ("sample_rate=16000&output=", "output"),
        ("sample_rate=16000&sample-rate=1", "'sample-rate'"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_settings_are_named(model, query, words):
    with pytest.raises(Refusal, match=words) as caught:
        open_session(model, query)
    assert caught.value.cause.close_code == 1008


@pytest.mark.parametrize(
    ("messages", "code", "words"),
    [
        (["{"], 1007, "JSON"),
        (["[" * 4000], 1007, "JSON"),
        (["[]"], 1007, "unknown message"),
        (['{"type": "stop"}'], 1007, "stop"),
        (['{"type": "configure", "strength": 1}'], 1008, "strength"),
        (['{"type": "configure", "max_reduction_db": "3"}'], 1008, "must be a number"),
        (['{"type": "configure", "max_reduction_db": NaN}'], 1008, "must be a number"),
        ([" " * 5000], 1009, "text message"),
        ([b"\0\0", b"\xc0\x7f"], 1007, "NaN"),
        ([np.float32(20_000).tobytes()], 1007, "scale"),
        ([bytes(6), END], 1007, "inside a sample"),
        ([END, bytes(4)], 1007, "after end"),
        ([END, FLUSH], 1007, "after end"),
    ],
)
def test_bad_messages_are_named(model, messages, code, words):
    session, _ = open_session(model, "sample_rate=16000&encoding=f32le")
    with pytest.raises(Refusal, match=words) as caught:
        exchange(session, *messages)
    assert caught.value.cause.close_code == code
