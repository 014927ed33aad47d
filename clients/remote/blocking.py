"""The client for programs with no event loop: the asyncio one, run on a thread."""

from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any, Self

from voxsieve.clients.remote.chunks import Raw
from voxsieve.clients.remote.client import Sound, separate_whole
from voxsieve.clients.remote.endpoint import Endpoint
from voxsieve.clients.remote.live import MAX_DELAY_SECONDS, AsyncLiveStream, Output
from voxsieve.clients.remote.loop_thread import Closed, LoopThread
from voxsieve.clients.remote.recording import AsyncRecording
from voxsieve.streaming.samples import Audio


class Client(Endpoint):
    """A voxsieve server. It is safe to share between threads, and takes `Endpoint`'s arguments.

    ```python
    client = voxsieve.Client("http://127.0.0.1:8000")  # The token is VOXSIEVE_TOKEN.
    clean = client.denoise(audio, sample_rate)

    with client.live(48_000, encoding="f32le") as stream:
        for chunk in microphone:
            stream.send(chunk)  # An array or bytes. It never waits for the network.
            while output := stream.receive(timeout=0):  # Or `for output in stream` on a thread.
                if output.gap_samples:
                    print("dropped", output.gap_samples, "samples before", output.start)
                play(output.audio)  # Or `output.data`, as bytes.
            talking = stream.speech_probability > 0.5
            if slider.has_moved:
                stream.configure(max_reduction_db=slider.value)
    ```

    A lost connection is made again, with a warning to the logger `voxsieve.client`. A refusal, or
    an outage longer than `retry_seconds`, raises `ServerError` from the next call.
    """

    def denoise(
        self,
        audio: Sound,
        sample_rate: int,
        *,
        encoding: str = "s16le",
        max_reduction_db: float | None = None,
    ) -> Sound:
        """Return the speech in a recording: an array, or mono bytes in `encoding`."""
        pair = self.separate(
            audio, sample_rate, encoding=encoding, max_reduction_db=max_reduction_db
        )
        return pair[0]

    def separate(
        self,
        audio: Sound,
        sample_rate: int,
        *,
        encoding: str = "s16le",
        max_reduction_db: float | None = None,
    ) -> tuple[Sound, Sound]:
        """Split a recording into `(speech, rest)`, as `voxsieve.separate` does."""
        recording = AsyncRecording(self, sample_rate, encoding, max_reduction_db)
        with closing(LoopThread()) as loop:
            return loop.call(separate_whole, recording, audio)

    def recording(
        self, sample_rate: int, *, encoding: str = "s16le", max_reduction_db: float | None = None
    ) -> Recording:
        """Clean a recording piece by piece, in flat memory. Use it with `with`."""
        return Recording(AsyncRecording(self, sample_rate, encoding, max_reduction_db))

    def live(
        self,
        sample_rate: int,
        *,
        encoding: str = "s16le",
        max_reduction_db: float | None = None,
        max_delay_seconds: float = MAX_DELAY_SECONDS,
    ) -> LiveStream:
        """Connect, to clean one channel of live audio. Use it with `with`, or `close` it.

        Args:
            encoding: How samples travel and come back: `s16le`, `f32le`, `mulaw` or `alaw`.
            max_delay_seconds: If audio takes longer to come back, the backlog is dropped.
        """
        stream = AsyncLiveStream(self, sample_rate, encoding, max_reduction_db, max_delay_seconds)
        return LiveStream(stream)


class Recording:
    """The blocking form of `AsyncRecording`."""

    def __init__(self, recording: AsyncRecording) -> None:
        self._recording = recording
        self._loop = LoopThread()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def resumptions(self) -> int:
        return self._recording.resumptions

    def process(self, chunk: Audio | Raw) -> tuple[Any, Any]:
        """Return the `(speech, rest)` finished so far, as arrays or as bytes, like `chunk`."""
        return self._loop.call(self._recording.process, chunk)

    def flush(self) -> tuple[Any, Any]:
        """Return all that is left. The next chunk starts a new recording."""
        return self._loop.call(self._recording.flush)

    def close(self) -> None:
        with closing(self._loop), suppress(Closed):
            self._loop.call(self._recording.close)


class LiveStream:
    """The blocking form of `AsyncLiveStream`. One thread may send while another receives."""

    def __init__(self, stream: AsyncLiveStream) -> None:
        self._stream = stream
        self._loop = LoopThread()
        try:
            self._loop.call(stream.__aenter__)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def is_connected(self) -> bool:
        """False while it reconnects, when all that is sent is dropped."""
        return self._stream.is_connected

    @property
    def speech_probability(self) -> float:
        """How likely it is that someone speaks in the latest frame that came back."""
        return self._stream.speech_probability

    @property
    def delay_samples(self) -> int:
        """The most that the server holds back until more audio comes."""
        return self._stream.delay_samples

    @property
    def frame_samples(self) -> int:
        """The model's frame. Chunks of whole frames come back soonest."""
        return self._stream.frame_samples

    @property
    def model(self) -> str | None:
        return self._stream.model

    def send(self, chunk: Audio | Raw) -> None:
        """Queue a mono array, or bytes in the stream's encoding. It never waits for the network."""
        self._loop.call(self._stream.send, chunk)

    def configure(self, max_reduction_db: float | None) -> None:
        """Change the strength from this point on, with no click. None is the model's own."""
        self._loop.call(self._stream.configure, max_reduction_db)

    def flush(self) -> None:
        """Have the server send what it holds back, as when a push-to-talk key is let go."""
        self._loop.call(self._stream.flush)

    def end(self) -> None:
        """Say that no more audio comes. Iteration stops after the last of the output."""
        self._loop.call(self._stream.end)

    def receive(self, timeout: float | None = None) -> Output | None:
        """Return the output that has come, or None after `timeout` seconds or after the last."""
        with suppress(Closed):
            return self._loop.call(self._stream.receive, timeout)
        return None

    def __iter__(self) -> Iterator[Output]:
        return iter(self.receive, None)

    def close(self) -> None:
        """Hang up now. To get the last of the output, call `end` and iterate first."""
        with closing(self._loop), suppress(Closed):
            self._loop.call(self._stream.close)
