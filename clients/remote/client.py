"""The client for asyncio. `blocking` has the same one for threads."""

from typing import Any, TypeVar

import numpy as np

from voxsieve.clients.remote.chunks import Raw
from voxsieve.clients.remote.endpoint import Endpoint
from voxsieve.clients.remote.live import MAX_DELAY_SECONDS, AsyncLiveStream
from voxsieve.clients.remote.recording import AsyncRecording
from voxsieve.streaming.samples import BLOCK_SAMPLES, Audio, count_channels

Sound = TypeVar("Sound", Audio, bytes)


class AsyncClient(Endpoint):
    """A voxsieve server, for asyncio. It has the arguments and the methods of `Client`.

    ```python
    client = voxsieve.AsyncClient("http://127.0.0.1:8000")
    clean = await client.denoise(audio, sample_rate)

    async with client.live(16_000) as stream:
        await stream.send(chunk)
        output = await stream.receive()
    ```
    """

    async def denoise(
        self,
        audio: Sound,
        sample_rate: int,
        *,
        encoding: str = "s16le",
        max_reduction_db: float | None = None,
    ) -> Sound:
        """Return the speech in a recording: an array, or mono bytes in `encoding`."""
        pair = await self.separate(
            audio, sample_rate, encoding=encoding, max_reduction_db=max_reduction_db
        )
        return pair[0]

    async def separate(
        self,
        audio: Sound,
        sample_rate: int,
        *,
        encoding: str = "s16le",
        max_reduction_db: float | None = None,
    ) -> tuple[Sound, Sound]:
        """Split a recording into `(speech, rest)`, as `voxsieve.separate` does."""
        recording = AsyncRecording(self, sample_rate, encoding, max_reduction_db)
        return await separate_whole(recording, audio)

    def recording(
        self, sample_rate: int, *, encoding: str = "s16le", max_reduction_db: float | None = None
    ) -> AsyncRecording:
        """Clean a recording piece by piece, in flat memory. Use it with `async with`."""
        return AsyncRecording(self, sample_rate, encoding, max_reduction_db)

    def live(
        self,
        sample_rate: int,
        *,
        encoding: str = "s16le",
        max_reduction_db: float | None = None,
        max_delay_seconds: float = MAX_DELAY_SECONDS,
    ) -> AsyncLiveStream:
        """Clean one channel of live audio. Use it with `async with`."""
        return AsyncLiveStream(self, sample_rate, encoding, max_reduction_db, max_delay_seconds)


async def separate_whole(recording: AsyncRecording, audio: Any) -> tuple[Any, Any]:
    if not isinstance(audio, Raw):
        count_channels(audio)
    async with recording:
        starts = range(0, max(len(audio), 1), BLOCK_SAMPLES)
        pairs = [await recording.process(audio[start : start + BLOCK_SAMPLES]) for start in starts]
        speech, rest = zip(*pairs, await recording.flush(), strict=True)
    join: Any = b"".join if isinstance(audio, Raw) else np.concatenate
    return join(speech), join(rest)
