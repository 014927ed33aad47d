"""Live audio through a server, for asyncio."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic
from typing import Self

from voxsieve.clients.remote.chunks import (
    ChunkReader,
    Raw,
    checked_reduction,
    encode,
    warm_up,
)
from voxsieve.clients.remote.conversation import LiveConversation
from voxsieve.clients.remote.endpoint import Endpoint, check_limit
from voxsieve.clients.remote.link import Link
from voxsieve.server.protocol import StreamOptions
from voxsieve.streaming.encodings import ENCODINGS
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.samples import Audio, count_channels
from voxsieve.streaming.spec import checked_rate

MAX_DELAY_SECONDS = 2.0


@dataclass(frozen=True)
class Output:
    """An unbroken piece of live speech.

    Attributes:
        data: The samples, in the stream's encoding.
        start: The position of the first, among all the samples that were sent.
        gap_samples: How many were dropped just before it. Only the last output can be all gap.
    """

    data: bytes = field(repr=False)
    encoding: str
    start: int
    gap_samples: int

    @property
    def audio(self) -> Audio:
        """The samples as an array: float32 for `f32le`, and otherwise int16."""
        return ENCODINGS[self.encoding].decode(bytearray(self.data))


class AsyncLiveStream:
    """One channel of live audio. `async with` connects, and leaving it closes."""

    def __init__(
        self,
        endpoint: Endpoint,
        sample_rate: int,
        encoding: str,
        max_reduction_db: float | None,
        max_delay_seconds: float,
    ) -> None:
        check_limit("max_delay_seconds", max_delay_seconds)
        self._reader = ChunkReader(encoding)
        options = StreamOptions(
            checked_rate(sample_rate),
            encoding,
            endpoint.model,
            checked_reduction(max_reduction_db),
            events="speech",
        )
        self._conversation = LiveConversation(endpoint, options, max_delay_seconds)
        self._link: Link | None = None
        self._is_closed = False

    async def __aenter__(self) -> Self:
        if self._link:
            raise InputError("a live stream opens once. Call live() for another.")
        self._link = Link(self._conversation)
        try:
            await warm_up()
            await self._link.until(lambda: self.is_connected)
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def is_connected(self) -> bool:
        """False while it reconnects, when all that is sent is dropped."""
        return self._conversation.is_ready and not self._conversation.is_finished

    @property
    def speech_probability(self) -> float:
        """How likely it is that someone speaks in the latest frame that came back."""
        return self._conversation.speech_probability

    @property
    def delay_samples(self) -> int:
        """The most that the server holds back until more audio comes."""
        return self._conversation.delay_samples

    @property
    def frame_samples(self) -> int:
        """The model's frame. Chunks of whole frames come back soonest."""
        return self._conversation.frame_samples

    @property
    def model(self) -> str | None:
        return self._conversation.options.model

    async def send(self, chunk: Audio | Raw) -> None:
        """Queue a mono array, or bytes in the stream's encoding. It never waits for the network."""
        link = self._open_link()
        audio = self._reader.read(chunk)
        if (channels := count_channels(audio)) != 1:
            raise InputError(f"a live stream takes one channel, not {channels}. Open one for each.")
        self._conversation.send(encode(audio, self._conversation.options.encoding), monotonic())
        link.nudge()
        await asyncio.sleep(0)  # A caller's loop with no other wait would starve the socket.

    async def configure(self, max_reduction_db: float | None) -> None:
        """Change the strength from this point on, with no click. None is the model's own."""
        link = self._open_link()
        self._conversation.configure(checked_reduction(max_reduction_db))
        link.nudge()

    async def flush(self) -> None:
        """Have the server send what it holds back, as when a push-to-talk key is let go."""
        link = self._open_link()
        self._conversation.flush()
        link.nudge()

    async def end(self) -> None:
        """Say that no more audio comes. Iteration stops after the last of the output."""
        link = self._open_link()
        self._reader.check_whole()
        self._conversation.end(monotonic())
        link.nudge()

    async def receive(self, timeout: float | None = None) -> Output | None:
        """Return the output that has come, or None after `timeout` seconds or after the last."""
        conversation, link = self._conversation, self._link or self._open_link()
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await link.until(lambda: conversation.has_output or conversation.is_finished)
        if self._is_closed or not conversation.has_output:
            return None
        start, gap_samples, data = conversation.fetch()
        return Output(data, conversation.options.encoding, start, gap_samples)

    async def __aiter__(self) -> AsyncIterator[Output]:
        while output := await self.receive():
            yield output

    async def close(self) -> None:
        """Hang up now. To get the last of the output, call `end` and iterate first."""
        self._is_closed = self._conversation.is_finished = True
        if self._link:
            await self._link.close()

    def _open_link(self) -> Link:
        if not self._link:
            raise InputError("the stream is not open. Use `async with client.live(...) as stream`.")
        self._link.raise_if_failed()
        if self._conversation.has_ended or self._conversation.is_finished:
            raise InputError("the stream has ended. Call live() for another.")
        return self._link
