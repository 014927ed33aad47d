"""Noise removal for LiveKit, in process.

```python
stream = rtc.AudioStream(track, noise_cancellation=VoxsieveProcessor())
```
"""

import asyncio

from voxsieve.clients.adapters.talkers import ModelChoice, Talkers

try:
    from livekit.rtc import AudioFrame, FrameProcessor
except ModuleNotFoundError as error:
    error.add_note('This needs an extra. In the voxsieve folder, run: pip install ".[livekit]"')
    raise


class VoxsieveProcessor(FrameProcessor[AudioFrame]):
    """A frame processor that any number of audio streams may share, each with its own state.

    Args:
        model: A bundled name, a path or a loaded model.
        max_reduction_db: The most that any sound is turned down. None is the model's own.
    """

    def __init__(
        self, model: ModelChoice = "default", *, max_reduction_db: float | None = None
    ) -> None:
        self._talkers = Talkers(model, max_reduction_db)
        self._talkers.warm_up_for_any_rate()  # LiveKit has no hook between this and the audio.
        self._source: tuple[str, str, str] | None = None

    @property
    def enabled(self) -> bool:
        return self._talkers.enabled

    @enabled.setter
    def enabled(self, value: bool) -> None:
        self._talkers.enabled = value

    @property
    def max_reduction_db(self) -> float | None:
        """Set it at any time: it glides, with no click."""
        return self._talkers.max_reduction_db

    @max_reduction_db.setter
    def max_reduction_db(self, decibels: float | None) -> None:
        self._talkers.max_reduction_db = decibels

    @property
    def speech_probability(self) -> float:
        """How likely it is that someone speaks in the latest frame."""
        return self._talkers.speech_probability

    def _process(self, frame: AudioFrame) -> AudioFrame:
        if not self._talkers.enabled:  # An agent does not ask, for audio from before it connected.
            return frame
        rate, channels = frame.sample_rate, frame.num_channels
        caller = _caller()
        if caller and caller not in self._talkers:
            # LiveKit calls `_close` from another task, so only this tells whose stream has ended.
            caller.remove_done_callback(self._talkers.forget)
            caller.add_done_callback(self._talkers.forget)
        speech = self._talkers.process(caller, frame.data, rate, channels)
        # An agent's gain control goes on to change the samples in place.
        cleaned = AudioFrame(bytearray(speech), rate, channels, frame.samples_per_channel)
        cleaned.userdata.update(frame.userdata)
        return cleaned

    def _on_stream_info_updated(
        self, *, room_name: str, participant_identity: str, publication_sid: str
    ) -> None:
        source = (room_name, participant_identity, publication_sid)
        if source != self._source:  # It is also called each time that a token is renewed.
            self._source = source
            self._talkers.forget(_caller())

    def _close(self) -> None:
        """Other streams may still be using this processor, so their state stays."""
        self._talkers.forget(_caller())


def _caller() -> asyncio.Task[object] | None:
    """A frame does not say whose it is, but every audio stream has a task of its own."""
    try:
        return asyncio.current_task()
    except RuntimeError:  # There is no event loop.
        return None
