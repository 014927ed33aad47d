"""Real-time clients, light enough that one core drives hundreds and times them well."""

import gc
import io
import select
import socket
import wave
from collections import deque
from contextlib import suppress
from functools import cache
from itertools import cycle
from time import perf_counter

import numpy as np
from numpy.typing import NDArray
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.protocol import State
from websockets.uri import parse_uri

from voxsieve.models import synthesis

MESSAGE_SECONDS = 0.02
SETTLING_SECONDS = 1  # Round trips in the first second are not counted.
WHOLE_BINARY_FRAME = 0x82


@cache
def noisy_speech(sample_rate: int) -> NDArray[np.int16]:
    audio = synthesis.speech(4, sample_rate, 0) + synthesis.noise(4, sample_rate, 0)
    return np.asarray(np.clip(audio, -1, 1) * 32767, np.int16)


def as_wav(audio: NDArray[np.int16]) -> io.BytesIO:
    file = io.BytesIO()
    with wave.open(file, "wb") as wav:
        wav.setparams((1, 2, 16_000, 0, "NONE", ""))
        wav.writeframes(audio.tobytes())
    return file


@cache
def _frames(sample_rate: int) -> list[bytes]:
    messages = noisy_speech(sample_rate).reshape(-1, round(MESSAGE_SECONDS * sample_rate))
    return [Frame(Opcode.BINARY, message.tobytes()).serialize(mask=True) for message in messages]


class Caller:
    """One connection, which sends a message of s16le when told to."""

    def __init__(self, port: int, sample_rate: int = 16_000, query: str = "") -> None:
        uri = f"ws://127.0.0.1:{port}/v1/stream?sample_rate={sample_rate}{query}"
        self.protocol = ClientProtocol(parse_uri(uri))
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.sent_bytes = self.received_bytes = 0
        self.round_trips: list[float] = []
        self.is_open = True
        self._unread = b""
        self._frames = cycle(_frames(sample_rate))
        self._message_bytes = 2 * round(MESSAGE_SECONDS * sample_rate)
        self._unanswered: deque[tuple[int, float]] = deque()
        self.protocol.send_request(self.protocol.connect())
        self._write()
        while self.is_open and self.protocol.state is State.CONNECTING:
            self.receive()

    def send(self, due: float) -> None:
        if self.protocol.state is State.OPEN:
            self._unanswered.append((self.sent_bytes, due))
            self.sent_bytes += self._message_bytes
            self._write(next(self._frames))

    def end(self) -> None:
        self.say('{"type": "end"}')

    def say(self, text: str) -> None:
        if self.protocol.state is State.OPEN:
            self.protocol.send_text(text.encode())
            self._write()

    def receive(self) -> None:
        """A round trip ends when the first output sample of its message is here."""
        try:
            data = self.socket.recv(1 << 16)
        except ConnectionError:
            data = b""
        now = perf_counter()
        self.is_open = bool(data)
        if self.protocol.state is State.CONNECTING:
            head, gap, data = data.partition(b"\r\n\r\n")
            self.protocol.receive_data(head + gap)
        self._unread += data
        self._read_frames()
        while self._unanswered and self._unanswered[0][0] < self.received_bytes:
            self.round_trips.append(now - self._unanswered.popleft()[1])

    def _read_frames(self) -> None:
        """Audio is only counted, since parsing it would cost as much as the server's own work."""
        while len(unread := self._unread) >= 2:
            start = {126: 4, 127: 10}.get(unread[1], 2)
            end = start + (int.from_bytes(unread[2:start]) if start > 2 else unread[1])
            if len(unread) < end:
                return
            if unread[0] == WHOLE_BINARY_FRAME:
                self.received_bytes += end - start
            else:
                self.protocol.receive_data(unread[:end])
                self.protocol.events_received()
                self._write()
            self._unread = unread[end:]

    def _write(self, frame: bytes = b"") -> None:
        if data := frame or b"".join(self.protocol.data_to_send()):
            with suppress(ConnectionError):  # The next read shows it.
                self.socket.sendall(data)


class Switchboard:
    """Reads from whichever callers have something."""

    def __init__(self) -> None:
        self.callers: dict[int, Caller] = {}
        self._poller = select.epoll()

    def add(self, caller: Caller) -> None:
        self.callers[caller.socket.fileno()] = caller
        self._poller.register(caller.socket, select.EPOLLIN)

    def remove(self, caller: Caller) -> None:
        del self.callers[caller.socket.fileno()]
        self._poller.unregister(caller.socket)

    def listen(self, until: float) -> None:
        while True:
            for descriptor, _ in self._poller.poll(0):
                caller = self.callers[descriptor]
                caller.receive()
                if not caller.is_open:
                    self.remove(caller)
                    caller.socket.close()
            if (left := until - perf_counter()) <= 0:
                return
            select.select([self._poller], [], [], left)  # epoll itself waits whole milliseconds.


def call(
    port: int, streams: int, seconds: float, sample_rate: int = 16_000
) -> tuple[NDArray[np.float64], int]:
    """Return every round trip in ms, and the samples that did not come back."""
    board = Switchboard()
    callers = [Caller(port, sample_rate) for _ in range(streams)]
    for caller in callers:
        board.add(caller)
    phases = np.sort(np.random.default_rng(0).uniform(0, MESSAGE_SECONDS, streams)).tolist()
    messages = round((SETTLING_SECONDS + seconds) / MESSAGE_SECONDS)
    gc.disable()  # A collection here would be booked to the server.
    start = perf_counter() + 0.1
    for count in range(messages):
        for caller, phase in zip(callers, phases, strict=True):
            due = start + count * MESSAGE_SECONDS + phase
            board.listen(until=due)
            caller.send(due)
    board.listen(until=perf_counter() + 0.1)
    gc.enable()
    for caller in callers:
        caller.end()
    while board.callers:
        board.listen(until=perf_counter() + 0.1)
    settling = round(SETTLING_SECONDS / MESSAGE_SECONDS)
    round_trips = np.concatenate([caller.round_trips[settling:] for caller in callers])
    expected = streams * messages * round(MESSAGE_SECONDS * sample_rate)
    return 1000 * round_trips, expected - sum(caller.received_bytes for caller in callers) // 2
