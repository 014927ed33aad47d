"""Noise removal for pipecat, in process.

```python
params = TransportParams(audio_in_enabled=True, audio_in_filter=VoxsieveFilter())
```
"""

import asyncio
from typing import Any

from voxsieve.clients.adapters.talkers import ModelChoice, Talkers
from voxsieve.streaming.errors import InputError

try:
    from pipecat.audio.filters.base_audio_filter import BaseAudioFilter
    from pipecat.frames.frames import (
        FilterControlFrame,
        FilterEnableFrame,
        FilterUpdateSettingsFrame,
        Frame,
        InputAudioRawFrame,
        StartFrame,
        UserAudioRawFrame,
    )
    from pipecat.processors.frame_processor import FrameDirection, FrameProcessor
except ModuleNotFoundError as error:
    error.add_note('This needs an extra. In the voxsieve folder, run: pip install ".[pipecat]"')
    raise


class VoxsieveFilter(BaseAudioFilter):
    """A transport's audio filter, for one talker. Give each transport its own.

    Args:
        model: A bundled name, a path or a loaded model.
        max_reduction_db: The most that any sound is turned down. None is the model's own.
        channels: The transport's `audio_in_channels`, which pipecat does not tell a filter.
    """

    def __init__(
        self,
        model: ModelChoice = "default",
        *,
        max_reduction_db: float | None = None,
        channels: int = 1,
    ) -> None:
        if type(channels) is not int or channels < 1:
            raise InputError(f"channels must be a whole number, 1 or more, not {channels!r}.")
        self._talkers = Talkers(model, max_reduction_db)
        self._channels = channels
        self._sample_rate = 0
        self._left_over = b""

    @property
    def speech_probability(self) -> float:
        """How likely it is that someone speaks in the latest frame."""
        return self._talkers.speech_probability

    async def start(self, sample_rate: int) -> None:
        await asyncio.to_thread(self._talkers.warm_up, sample_rate, self._channels)
        await self.stop()
        self._sample_rate = sample_rate

    async def stop(self) -> None:
        self._talkers.forget_all()
        self._sample_rate, self._left_over = 0, b""

    async def process_frame(self, frame: FilterControlFrame) -> None:
        _obey(frame, self._talkers)

    async def filter(self, audio: bytes) -> bytes:
        """Return as much audio as was given. While stopped or disabled, it passes untouched."""
        audio = self._left_over + audio
        whole = len(audio) - len(audio) % (2 * self._channels)  # A socket may cut a sample.
        audio, self._left_over = audio[:whole], audio[whole:]
        if not (self._sample_rate and self._talkers.enabled):
            return audio
        return self._talkers.process(None, audio, self._sample_rate, self._channels)


class VoxsieveProcessor(FrameProcessor):
    """For a transport that carries several participants. It goes right after `transport.input()`.

    A filter gets only bytes, so it cannot tell them apart. This keeps one state for each.
    """

    def __init__(
        self,
        model: ModelChoice = "default",
        *,
        max_reduction_db: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._talkers = Talkers(model, max_reduction_db)

    async def process_frame(self, frame: Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        if isinstance(frame, InputAudioRawFrame) and self._talkers.enabled:
            user = frame.user_id if isinstance(frame, UserAudioRawFrame) else None
            frame.audio = self._talkers.process(
                (user, frame.transport_source), frame.audio, frame.sample_rate, frame.num_channels
            )
        elif isinstance(frame, FilterControlFrame):
            _obey(frame, self._talkers)
        elif isinstance(frame, StartFrame):
            self._talkers.forget_all()
            await asyncio.to_thread(self._talkers.warm_up_for_any_rate)
        await self.push_frame(frame, direction)


def _obey(frame: FilterControlFrame, talkers: Talkers) -> None:
    if isinstance(frame, FilterEnableFrame):
        talkers.enabled = frame.enable
    elif isinstance(frame, FilterUpdateSettingsFrame) and "max_reduction_db" in frame.settings:
        talkers.max_reduction_db = frame.settings["max_reduction_db"]
