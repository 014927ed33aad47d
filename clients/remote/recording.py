"""A recording of any length through a server, in pieces, for asyncio."""

import asyncio
from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import Any, Self

import numpy as np

from voxsieve.clients.remote.chunks import (
    ChunkReader,
    Raw,
    checked_reduction,
    encode,
    warm_up,
)
from voxsieve.clients.remote.conversation import RecordingConversation
from voxsieve.clients.remote.endpoint import Endpoint
from voxsieve.clients.remote.link import Link, log
from voxsieve.server.protocol import StreamOptions
from voxsieve.streaming.encodings import ENCODINGS
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.samples import INT16, Audio, count_channels
from voxsieve.streaming.spec import checked_rate

WINDOW_SECONDS = 10  # Of audio on its way: enough for 100 times real time at a 100 ms round trip.
WINDOW_VALUES = 1 << 21  # Bounds memory at high rates and with many channels.


class AsyncRecording:
    """Output sample n is input sample n, whatever happens to the connections.

    Each channel is a stream on the server. The first chunk sets the channels and the dtype.

    Attributes:
        resumptions: How often a channel carried on over a new connection, after a warm-up.
    """

    def __init__(
        self, endpoint: Endpoint, sample_rate: int, encoding: str, max_reduction_db: float | None
    ) -> None:
        self.resumptions = 0
        self._endpoint = endpoint
        self._sample_rate = checked_rate(sample_rate)
        self._max_reduction_db = checked_reduction(max_reduction_db)
        self._reader = ChunkReader(encoding)
        self._channels: dict[RecordingConversation, Link] = {}
        self._unanswered: deque[Audio] = deque()
        self._empty: Audio = np.zeros(0, np.float32)
        self._gives_bytes = self._takes_turns = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def process(self, chunk: Audio | Raw) -> tuple[Any, Any]:
        """Return the `(speech, rest)` finished so far, as arrays or as bytes, like `chunk`.

        It waits only while the server is more than `WINDOW_SECONDS` of audio behind.
        """
        dtype = chunk.dtype if isinstance(chunk, np.ndarray) else self._reader.encoding.dtype
        if not self._channels and dtype != INT16:
            await warm_up()
        audio = self._reader.read(chunk)
        self._admit(audio)
        if len(audio) or not self._channels:  # An empty chunk fits any recording, and changes none.
            self._gives_bytes = isinstance(chunk, Raw)
        if not len(audio):
            return self._collect()
        self._unanswered.append(audio.copy())
        columns = audio.reshape(len(audio), -1).T
        for (channel, link), column in zip(self._channels.items(), columns, strict=True):
            channel.send(encode(column, channel.options.encoding), monotonic())
            link.nudge()
        await asyncio.sleep(0)
        window = min(WINDOW_SECONDS * self._sample_rate, WINDOW_VALUES // len(columns))
        for channel in self._channels:
            await self._wait_for(channel, lambda channel: channel.owed <= window)
        return self._collect()

    async def flush(self) -> tuple[Any, Any]:
        """Return all that is left. The next chunk starts a new recording."""
        self._reader.check_whole()
        for channel, link in self._channels.items():
            channel.end(monotonic())
            link.nudge()
        for channel in self._channels:
            await self._wait_for(channel, lambda channel: channel.is_finished)
        pair = self._collect()
        await self.close()
        return pair

    async def close(self) -> None:
        """Hang up, and forget what has not come back."""
        channels, self._channels = self._channels, {}
        self._unanswered.clear()
        self._reader.reset()
        self.resumptions += sum(channel.resumptions for channel in channels)
        await asyncio.gather(*(link.close() for link in channels.values()))

    def _admit(self, audio: Audio) -> None:
        if self._channels:
            fits = audio.shape[1:] == self._empty.shape[1:] and audio.dtype == self._empty.dtype
            if len(audio) and not fits:
                raise InputError(
                    f"this recording has {len(self._channels)} channel(s) of {self._empty.dtype}, "
                    f"but the chunk is {audio.dtype} of shape {audio.shape}. "
                    "Call flush() to start another recording."
                )
            return
        self._empty = audio[:0].copy()
        encoding = "s16le" if audio.dtype == INT16 else "f32le"
        model = self._endpoint.model
        options = StreamOptions(self._sample_rate, encoding, model, self._max_reduction_db)
        for _ in range(count_channels(audio) if len(audio) else 0):
            channel = RecordingConversation(self._endpoint, options)
            self._channels[channel] = Link(channel)

    async def _wait_for(
        self, channel: RecordingConversation, is_done: Callable[[RecordingConversation], bool]
    ) -> None:
        link = self._channels[channel]
        link.raise_if_failed()
        while not is_done(channel):
            channel.found_no_room = False
            await link.until(lambda: is_done(channel) or channel.found_no_room)
            if channel not in self._channels:
                raise InputError("the recording was closed.")
            if not is_done(channel):
                await self._make_room()

    async def _make_room(self) -> None:
        """Hang up the channels that only wait for one which a full server will not take."""
        idle = [c for c in self._channels if c.is_ready and c.owed <= 0 and not c.has_ended]
        if not idle:
            return
        if not self._takes_turns:
            self._takes_turns = True
            log.warning("%s has no room for every channel. They take turns.", self._endpoint.server)
        for channel in self._channels:
            channel.forgive()
        await asyncio.gather(*(self._channels[channel].close() for channel in idle))

    def _collect(self) -> tuple[Any, Any]:
        speech = rest = self._empty
        if size := min((len(channel.output) for channel in self._channels), default=0):
            columns = []
            for channel in self._channels:
                columns.append(ENCODINGS[channel.options.encoding].decode(channel.output[:size]))
                del channel.output[:size]
            audio = self._take_input(len(columns[0]))
            speech = np.stack(columns, axis=1).astype(audio.dtype, copy=False).reshape(audio.shape)
            if self._max_reduction_db == 0:  # Exact even for float64, which travels as float32.
                speech = audio
            rest = audio - speech
        if self._gives_bytes:
            return self._reader.encoding.encode(speech), self._reader.encoding.encode(rest)
        return speech, rest

    def _take_input(self, samples: int) -> Audio:
        pieces = []
        while samples:
            piece = self._unanswered.popleft()
            if len(piece) > samples:
                self._unanswered.appendleft(piece[samples:])
            pieces.append(piece[:samples])
            samples -= len(pieces[-1])
        return np.concatenate(pieces)
