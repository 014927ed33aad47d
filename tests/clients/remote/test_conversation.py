"""The protocol's logic against the server's own, with no socket and a made-up clock."""

import json
from collections import deque

import numpy as np
import pytest

import voxsieve
from voxsieve.clients.remote.conversation import LiveConversation, RecordingConversation
from voxsieve.clients.remote.endpoint import Endpoint
from voxsieve.clients.remote.retries import Retries
from voxsieve.server.protocol import StreamOptions, parse_options
from voxsieve.server.session import Session
from voxsieve.server.steps import run_steps

RATE = 8_000
OPTIONS = StreamOptions(RATE, model="m", max_reduction_db=0)  # The output is then the input.
LOST = voxsieve.ServerError("lost.")
READY = json.dumps({"type": "ready", "model": "m", "frame_samples": 80, "delay_samples": 160})


def endpoint(**options):
    return Endpoint("ws://unused.invalid", **options)


class Line:
    """One connection, whose replies wait until a test delivers them."""

    def __init__(self, conversation, model):
        self.conversation, self.sent = conversation, b""
        query = conversation.endpoint.url(conversation.options).partition("?")[2]
        self.session = Session(parse_options(query), model)
        self.replies = deque(self.session.outbox)
        self.session.outbox.clear()

    def exchange(self, frames, deliveries):
        session = self.session
        while (message := self.conversation.next_message()) is not None:
            if isinstance(message, bytes):
                self.sent += message
                session.receive_audio(message)
            else:
                session.receive_text(message.encode())
            while session.has_work:
                if step := session.take(frames):
                    session.answer(step, *run_steps([step])[0])
            self.replies += session.outbox + [session.done()] * session.has_ended
            session.outbox.clear()
        for _ in range(min(deliveries, len(self.replies))):
            self.conversation.receive(self.replies.popleft(), 0)


def drive(conversation, model, audio, random, after_each=lambda: None):
    """Send in random pieces over connections that break at random. Return the connections."""
    lines = [Line(conversation, model)]
    while not conversation.is_finished:
        if chunk := audio[conversation.given :][: random.integers(1, 3000)].tobytes():
            conversation.send(chunk, 0)
        else:
            conversation.end(0)
        lines[-1].exchange(random.integers(4, 40), random.integers(0, 8))
        if random.random() < 0.08 and not conversation.is_finished:
            conversation.endpoint.has_answered = True
            conversation.lose(LOST, 0)
            lines.append(Line(conversation, model))
        after_each()
    return lines


@pytest.fixture(params=range(16))
def case(request, model, look_ahead_model_path):
    random = np.random.default_rng(request.param)
    audio = random.integers(-32768, 32768, random.integers(1, 8 * RATE), np.int16)
    return voxsieve.load(look_ahead_model_path) if request.param % 2 else model, audio, random


def test_a_recording_loses_and_doubles_nothing(case):
    conversation = RecordingConversation(endpoint(), OPTIONS)
    drive(conversation, *case)
    assert conversation.output == case[1].tobytes()


def test_live_output_and_gaps_account_for_every_sample(case):
    conversation, audio, position = LiveConversation(endpoint(), OPTIONS, 2), case[1], 0

    def fetch():
        nonlocal position
        while conversation.has_output:
            start, gap, data = conversation.fetch()
            assert start == position + gap >= position
            position = start + len(data) // 2
            assert data == audio[start:position].tobytes()

    drive(conversation, *case, fetch)
    assert position == len(audio)


def test_a_new_connection_starts_on_a_frame_two_seconds_back(model):
    audio = np.arange(3 * RATE + 33, dtype=np.int16)
    conversation = RecordingConversation(endpoint(), OPTIONS)
    conversation.send(audio.tobytes(), 0)
    first = Line(conversation, model)
    first.exchange(100, 1)
    first.exchange(100, 100)
    answered = conversation.answered
    conversation.lose(LOST, 0)
    second = Line(conversation, model)
    second.exchange(100, 1)
    second.exchange(100, 0)
    assert answered == 3 * RATE - 80
    assert second.sent == audio[answered - 2 * RATE :].tobytes()


def test_unread_live_output_is_bounded_and_reported_as_a_gap():
    conversation = LiveConversation(endpoint(), OPTIONS, 2)
    conversation.receive(READY, 0)
    for _ in range(100):
        conversation.send(bytes(2 * RATE), 0)
        conversation.receive(conversation.next_message(), 0)
    start, gap, data = conversation.fetch()
    assert (start, gap, len(data)) == (69 * RATE, 69 * RATE, 2 * 31 * RATE)


@pytest.mark.parametrize(("is_live", "limit"), [(True, 2), (False, 10)])
def test_a_server_is_late_only_for_audio_that_it_could_have_answered(is_live, limit):
    terms = (endpoint(), OPTIONS)
    conversation = LiveConversation(*terms, 2) if is_live else RecordingConversation(*terms)
    conversation.receive(READY, 0)
    conversation.send(bytes(2 * 160), 0)  # All of it may be held back.
    conversation.check(1000)
    conversation.send(bytes(2), 1000)
    conversation.check(1000 + limit - 0.1)
    with pytest.raises(voxsieve.ServerError, match=f"{limit} s"):
        conversation.check(1000 + limit + 0.1)


def test_pauses_grow_to_a_limit_and_end_at_the_stated_time():
    server = endpoint(retry_seconds=30)
    server.has_answered = True
    retries, pauses = Retries(server), []
    while sum(pauses) < 30 - 1e-9:
        pauses.append(retries.pause_after(LOST, sum(pauses)))
    assert pauses[0] <= 0.1
    assert 1 <= min(pauses[5:-1]) <= max(pauses) <= 2
    with pytest.raises(voxsieve.ServerError, match=r"lost\. Gave up after 30 s"):
        retries.pause_after(LOST, 30)
    retries.end_outage()
    assert retries.pause_after(LOST, 31) <= 0.1


def test_a_greeting_alone_does_not_end_an_outage_but_a_quiet_call_that_lasts_does():
    conversation = LiveConversation(endpoint(), OPTIONS, 2)
    for now, seconds in [(0, 1), (40, 11), (75, 1)]:
        conversation.receive(READY, now)
        conversation.check(now + seconds)
        conversation.lose(LOST, now + seconds)
    conversation.receive(READY, 81)
    with pytest.raises(voxsieve.ServerError, match="Gave up"):
        conversation.lose(LOST, 82)


@pytest.mark.parametrize("message", [b"\0", bytes(202), '{"type": "done"}'])
def test_a_server_that_miscounts_is_not_believed(message):
    conversation = RecordingConversation(endpoint(), OPTIONS)
    conversation.receive(READY, 0)
    conversation.send(bytes(200), 0)
    conversation.next_message()
    with pytest.raises(voxsieve.ServerError, match="not a voxsieve server"):
        conversation.receive(message, 0)
