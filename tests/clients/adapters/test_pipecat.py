import asyncio
import subprocess
import sys

import numpy as np
import pytest
from pipecat.frames.frames import (
    EndFrame,
    FilterEnableFrame,
    FilterUpdateSettingsFrame,
    InputAudioRawFrame,
    StartFrame,
    UserAudioRawFrame,
)
from pipecat.tests.utils import run_test
from pipecat.transports.base_input import BaseInputTransport
from pipecat.transports.base_transport import TransportParams
from serving import PATIENCE_SECONDS

import voxsieve
from voxsieve.clients.adapters.pipecat import VoxsieveFilter, VoxsieveProcessor


class Microphone(BaseInputTransport):
    """pipecat's own input transport, made to finish its audio before it stops."""

    async def start(self, frame: StartFrame):
        await super().start(frame)
        await self.set_transport_ready(frame)

    async def process_frame(self, frame, direction):
        if isinstance(frame, EndFrame):
            await self._audio_in_queue.join()
        await super().process_frame(frame, direction)


def through_pipeline(processor, frames):
    heard, _ = asyncio.run(
        run_test(processor, frames_to_send=frames, start_timeout=PATIENCE_SECONDS)
    )
    return [frame for frame in heard if isinstance(frame, InputAudioRawFrame)]


def started(sample_rate, **options):
    audio_filter = VoxsieveFilter(**options)
    asyncio.run(audio_filter.start(sample_rate))
    return audio_filter


def filtered(audio_filter, audio):
    return asyncio.run(audio_filter.filter(audio.tobytes()))


def test_one_filter_serves_transport_after_transport_at_any_rate(any_model, pcm):
    audio_filter = VoxsieveFilter(any_model)
    for rate in (16_000, 16_000, 8_000, 44_100):
        audio = pcm(rate)
        chunks = np.array_split(audio, 23)
        params = TransportParams(
            audio_in_enabled=True, audio_in_sample_rate=rate, audio_in_filter=audio_filter
        )
        frames = [InputAudioRawFrame(chunk.tobytes(), rate, 1) for chunk in chunks]
        heard = through_pipeline(Microphone(params), frames)
        stream = any_model.stream(rate)
        assert [frame.audio for frame in heard] == [stream.process(c).tobytes() for c in chunks]


@pytest.mark.parametrize("channels", [1, 2])
def test_bytes_may_be_cut_anywhere(model, pcm, channels):
    audio, audio_filter = pcm(24_000, channels), started(24_000, channels=channels)
    cuts = np.sort(np.random.default_rng(channels).integers(0, audio.nbytes, 40))
    pieces = np.split(audio.reshape(-1).view(np.uint8), [0, *cuts])
    output = b"".join(filtered(audio_filter, piece) for piece in pieces)
    assert output == model.stream(24_000).process(audio).tobytes()


def test_a_second_start_changes_the_rate_and_a_stop_lets_audio_pass(model, pcm):
    audio_filter, audio = started(16_000), pcm(48_000)
    filtered(audio_filter, pcm(16_000))
    asyncio.run(audio_filter.start(48_000))
    stream = model.stream(48_000)
    assert filtered(audio_filter, audio) == stream.process(audio).tobytes()
    assert audio_filter.speech_probability == stream.speech_probability
    asyncio.run(audio_filter.stop())
    assert filtered(audio_filter, audio) == audio.tobytes()


def test_disabled_it_passes_audio_and_then_plays_nothing_stale(model, pcm):
    audio_filter, audio = started(16_000), pcm(16_000)
    filtered(audio_filter, pcm(16_000, seed=5))
    asyncio.run(audio_filter.process_frame(FilterEnableFrame(enable=False)))
    assert filtered(audio_filter, audio) == audio.tobytes()
    asyncio.run(audio_filter.process_frame(FilterEnableFrame(enable=True)))
    assert filtered(audio_filter, audio) == model.stream(16_000).process(audio).tobytes()


def test_strength_changes_in_a_call_and_a_bad_one_changes_nothing(model, pcm):
    audio_filter, audio = started(16_000, max_reduction_db=6), pcm(16_000)
    stream = model.stream(16_000, max_reduction_db=6)
    assert filtered(audio_filter, audio) == stream.process(audio).tobytes()
    asyncio.run(audio_filter.process_frame(FilterUpdateSettingsFrame({"max_reduction_db": 20})))
    with pytest.raises(voxsieve.InputError, match="max_reduction_db"):
        asyncio.run(audio_filter.process_frame(FilterUpdateSettingsFrame({"max_reduction_db": -1})))
    stream.max_reduction_db = 20
    assert filtered(audio_filter, audio) == stream.process(audio).tobytes()


def test_the_processor_keeps_participants_apart(model, pcm):
    formats = {"ann": (16_000, 1), "bob": (16_000, 1), "cy": (48_000, 2)}
    voices = {user: pcm(*formats[user], seed) for seed, user in enumerate(formats)}
    frames = [
        UserAudioRawFrame(np.split(voice, 25)[turn].tobytes(), *formats[user], user_id=user)
        for turn in range(25)
        for user, voice in voices.items()
    ]
    heard = through_pipeline(VoxsieveProcessor(), frames)
    for user, voice in voices.items():
        own = b"".join(frame.audio for frame in heard if frame.user_id == user)
        assert own == model.stream(formats[user][0]).process(voice).tobytes()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"model": "nope"}, "no model file"),
        ({"max_reduction_db": -3}, "0 or more"),
        ({"channels": 0}, "channels"),
    ],
)
def test_a_bad_setting_is_refused_before_any_call(options, words):
    with pytest.raises(voxsieve.InputError, match=words):
        VoxsieveFilter(**options)


def test_a_missing_extra_says_how_to_install_it():
    code = "import sys; sys.modules['pipecat'] = None; import voxsieve.clients.adapters.pipecat"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[pipecat]"' in done.stderr
