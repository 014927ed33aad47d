"""The client's side of the protocol, for one channel over any number of connections.

There is no I/O and no clock here. Positions count the samples that the caller has given.
"""

import json
from abc import ABC, abstractmethod
from collections import deque
from dataclasses import replace

from voxsieve.clients.remote.endpoint import Endpoint
from voxsieve.clients.remote.errors import ServerError, quoted
from voxsieve.clients.remote.retries import Retries
from voxsieve.server.protocol import StreamOptions
from voxsieve.streaming.encodings import ENCODINGS

WARM_UP_SECONDS = 2
MESSAGE_BYTES = 1 << 15
LONGEST_UNREAD_SECONDS = 30  # Of live output that nobody fetches.
_END, _FLUSH = '{"type": "end"}', '{"type": "flush"}'


class Conversation(ABC):
    """Pass on what the server says, send each `next_message`, and `check` it now and then.

    Attributes:
        given: The samples that the caller has given.
        is_ready: Whether a server has greeted on the present connection.
        is_finished: Whether nothing more will come.
        delay_samples: The most that the server holds back.
    """

    def __init__(self, endpoint: Endpoint, options: StreamOptions) -> None:
        self.endpoint = endpoint
        self.options = options
        self.given = 0
        self.is_ready = self.has_ended = self.is_finished = False
        self.delay_samples = 0
        self.frame_samples = 1
        self.speech_probability = 0.0
        self._width = ENCODINGS[options.encoding].sample_bytes
        self._retries = Retries(endpoint)
        self._position = 0  # Of the next sample that the present connection returns.
        self._sent = 0  # Of the next sample that it is sent.
        self._has_sent_end = False
        self._ready_at = self._ended_at = 0.0

    def end(self, now: float) -> None:
        if not self.has_ended:
            self.has_ended, self._ended_at = True, now

    def next_message(self) -> bytes | str | None:
        if not self.is_ready or self._has_sent_end:
            return None
        message = self._next_input()
        if isinstance(message, bytes):
            self._sent += len(message) // self._width
        elif message is None and self.has_ended:
            self._has_sent_end = True
            return _END
        return message

    def receive(self, message: bytes | str, now: float) -> None:
        """Raise ServerError if the message ends the connection."""
        if isinstance(message, bytes):
            samples, odd_bytes = divmod(len(message), self._width)
            if not self.is_ready or odd_bytes or self._position + samples > self._sent:
                raise self.stranger("it sent audio that it was not asked for")
            if samples:
                self._take_output(message, now)
                self._position += samples
            return
        try:
            parsed = json.loads(message)
        except ValueError, RecursionError:
            parsed = None
        match parsed:
            case {"type": "error", "cause": str(cause), "message": str(words)}:
                self.endpoint.has_answered = True
                raise self._refusal(cause, words)
            case {
                "type": "ready",
                "model": str(model),
                "frame_samples": int(frame_samples),
                "delay_samples": int(delay_samples),
            } if not self.is_ready and 0 < frame_samples <= delay_samples:
                self.options = replace(self.options, model=model)  # Also after a restart.
                self.frame_samples, self.delay_samples = frame_samples, delay_samples
                self.is_ready = self.endpoint.has_answered = True
                self._ready_at, self._has_sent_end = now, False
                self._position = self._sent = self._resume()
            case _ if not self.is_ready:
                raise self.stranger(f"it greeted with '{quoted(message[:80])}'")
            case {"type": "speech", "probability": float(probability) | int(probability)}:
                self.speech_probability = probability
            case {"type": "done"}:
                if not self._has_sent_end or self._position != self.given:
                    raise self.stranger("it was done before it had returned all the audio")
                self.is_finished = True

    def check(self, now: float) -> None:
        """Raise ServerError if the server is late, which is how a dead network shows."""
        if self._position + self.delay_samples < self.given or self.has_ended:
            self._check_answers(now)
        elif now - self._ready_at > self.endpoint.timeout_seconds:
            self._retries.end_outage()  # A muted call has no audio to prove the server by.

    def lose(self, error: ServerError, now: float) -> float:
        """Note that the connection is gone. Return the pause before the next, or raise."""
        self.is_ready, self.speech_probability = False, 0.0
        return self._retries.pause_after(error, now)

    def stranger(self, evidence: str) -> ServerError:
        message = f"{self.endpoint.server} is not a voxsieve server: {evidence}."
        return ServerError(message, "not_voxsieve")

    def _refusal(self, cause: str, words: str) -> ServerError:
        if cause == "bad_token":
            words = "the token is wrong." if self.endpoint.headers else "a token is needed."
            words += " Set VOXSIEVE_TOKEN to the server's."
        elif cause == "restarting":
            words = "it is restarting."
        return ServerError(f"{self.endpoint.server} says: {quoted(words)}", quoted(cause))

    @abstractmethod
    def _resume(self) -> int:
        """Return the position at which a new connection starts."""

    @abstractmethod
    def _next_input(self) -> bytes | str | None: ...

    @abstractmethod
    def _take_output(self, data: bytes, now: float) -> None: ...

    @abstractmethod
    def _check_answers(self, now: float) -> None: ...


class RecordingConversation(Conversation):
    """Keeps its input until it is answered, so that no sample is lost or doubled.

    Attributes:
        answered: The samples that have come back.
        output: Those of them that the caller has not yet removed.
        resumptions: How often a new connection carried on in the middle.
        found_no_room: Whether a server has been full, since this was last cleared.
    """

    def __init__(self, endpoint: Endpoint, options: StreamOptions) -> None:
        super().__init__(endpoint, options)
        self.answered = self.resumptions = 0
        self.found_no_room = False
        self.output = bytearray()
        self._kept = bytearray()
        self._kept_from = 0
        self._waiting_since = 0.0

    @property
    def owed(self) -> int:
        """The samples that the server could answer with no further input."""
        return self.given - self.answered - (0 if self.has_ended else self.delay_samples)

    def send(self, data: bytes, now: float) -> None:
        if self.owed <= 0:
            self._waiting_since = now
        self._kept += data
        self.given += len(data) // self._width

    def forgive(self) -> None:
        """Start the patience afresh, since the caller's own streams were in the way."""
        self._retries.end_outage()

    def lose(self, error: ServerError, now: float) -> float:
        self.found_no_room = error.cause == "full"
        self.is_finished = self.has_ended and 0 < self.given == self.answered
        return 0 if self.is_finished else super().lose(error, now)

    def _resume(self) -> int:
        self.resumptions += self.answered > 0
        return self._kept_from

    def _next_input(self) -> bytes | None:
        start = (self._sent - self._kept_from) * self._width
        with memoryview(self._kept) as kept:
            return bytes(kept[start : start + MESSAGE_BYTES]) or None

    def _take_output(self, data: bytes, now: float) -> None:
        self._waiting_since = now
        if not (fresh := data[(self.answered - self._position) * self._width :]):
            return  # The answer to the warm-up.
        self._retries.end_outage()
        self.output += fresh
        self.answered += len(fresh) // self._width
        # Starting on a frame's edge gives a new connection the frames that the old one had.
        start = self.answered - WARM_UP_SECONDS * self.options.sample_rate
        start = max(start - start % self.frame_samples, self._kept_from)
        del self._kept[: (start - self._kept_from) * self._width]
        self._kept_from = start

    def _check_answers(self, now: float) -> None:
        patience = self.endpoint.timeout_seconds
        if now - max(self._waiting_since, self._ready_at, self._ended_at) > patience:
            raise ServerError(f"{self.endpoint.server} answered nothing for {patience:g} s.")


class LiveConversation(Conversation):
    """Drops what a lost or slow connection has not answered, so that its delay stays bounded."""

    def __init__(
        self, endpoint: Endpoint, options: StreamOptions, max_delay_seconds: float
    ) -> None:
        super().__init__(endpoint, options)
        self._max_delay_seconds = max_delay_seconds
        self._outbox: deque[bytes | str] = deque()
        self._given_at: deque[tuple[int, float]] = deque()  # The end of each chunk, and its time.
        self._unread: deque[tuple[int, bytes]] = deque()  # Output, with its position.
        self._fetched = 0
        self._was_configured = False

    def send(self, data: bytes, now: float) -> None:
        self.given += len(data) // self._width
        if self.is_ready and data:
            starts = range(0, len(data), MESSAGE_BYTES)
            self._outbox.extend(data[start : start + MESSAGE_BYTES] for start in starts)
            self._given_at.append((self.given, now))

    def configure(self, max_reduction_db: float | None) -> None:
        self.options = replace(self.options, max_reduction_db=max_reduction_db)
        self._was_configured = True
        if self.is_ready:
            # JSON has no infinity, and no sample format has this range.
            decibels = None if max_reduction_db is None else min(max_reduction_db, 1000)
            self._outbox.append(json.dumps({"type": "configure", "max_reduction_db": decibels}))

    def flush(self) -> None:
        if self.is_ready:
            self._outbox.append(_FLUSH)

    def end(self, now: float) -> None:
        super().end(now)
        self.is_finished |= not self.is_ready

    @property
    def has_output(self) -> bool:
        return bool(self._unread) or (self.is_finished and self._fetched < self.given)

    def fetch(self) -> tuple[int, int, bytes]:
        """Return the next unbroken output: its position, the gap before it, and its samples."""
        start = end = self._unread[0][0] if self._unread else self.given
        pieces = []
        while self._unread and self._unread[0][0] == end:
            pieces.append(self._unread.popleft()[1])
            end += len(pieces[-1]) // self._width
        gap, self._fetched = start - self._fetched, end
        return start, gap, b"".join(pieces)

    def lose(self, error: ServerError, now: float) -> float:
        self._outbox.clear()
        self._given_at.clear()
        self.is_finished = self.has_ended and error.may_pass
        return 0 if self.is_finished else super().lose(error, now)

    def _resume(self) -> int:
        if self._was_configured:  # Perhaps after this connection's URL was made.
            self.configure(self.options.max_reduction_db)
        return self.given

    def _next_input(self) -> bytes | str | None:
        return self._outbox.popleft() if self._outbox else None

    def _take_output(self, data: bytes, now: float) -> None:
        self._retries.end_outage()
        self._unread.append((self._position, data))
        oldest = self._position - LONGEST_UNREAD_SECONDS * self.options.sample_rate
        while self._unread[0][0] < oldest:
            self._unread.popleft()
        # A chunk is settled once the server has returned all but what it may hold back.
        settled = self._position + len(data) // self._width + self.delay_samples
        while self._given_at and self._given_at[0][0] <= settled:
            self._given_at.popleft()

    def _check_answers(self, now: float) -> None:
        settled = self._position + self.delay_samples
        since = next((at for end, at in self._given_at if end > settled), self._ended_at)
        if now - since > self._max_delay_seconds:
            limit = f"{self._max_delay_seconds:g} s"
            raise ServerError(f"{self.endpoint.server} fell more than {limit} behind.")
