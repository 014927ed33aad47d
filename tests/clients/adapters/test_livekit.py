import asyncio
from contextlib import asynccontextmanager

import numpy as np
from livekit import rtc
from serving import PATIENCE_SECONDS

from voxsieve.clients.adapters import talkers
from voxsieve.clients.adapters.livekit import VoxsieveProcessor


def frame_of(audio, rate, **options):
    return rtc.AudioFrame(audio.tobytes(), rate, audio.shape[1], len(audio), **options)


def processed(processor, audio, rate):
    return bytes(processor._process(frame_of(audio, rate)).data)


@asynccontextmanager
async def participant(processor, rate, channels=1):
    """Yield a function that says something on a real track, and returns what its stream gives."""
    source = rtc.AudioSource(rate, channels, queue_size_ms=0)
    track = rtc.LocalAudioTrack.create_audio_track("microphone", source)
    stream = rtc.AudioStream(
        track, sample_rate=rate, num_channels=channels, noise_cancellation=processor
    )

    async def say(audio):
        heard = b""
        for chunk in np.split(audio, len(audio) // (rate // 100)):
            await source.capture_frame(frame_of(chunk, rate))
            heard += bytes((await asyncio.wait_for(anext(stream), PATIENCE_SECONDS)).frame.data)
        return heard

    yield say
    await stream.aclose()
    await source.aclose()


def test_one_processor_serves_stream_after_stream_at_any_rate(any_model, pcm):
    processor = VoxsieveProcessor(any_model)

    async def main():
        for rate, channels in [(48_000, 1), (48_000, 1), (16_000, 1), (24_000, 2)]:
            audio = pcm(rate, channels)
            async with participant(processor, rate, channels) as say:
                assert await say(audio) == any_model.stream(rate).process(audio).tobytes()

    asyncio.run(main())


def test_participants_who_share_a_processor_are_kept_apart_even_as_one_leaves(model, pcm):
    processor, first, second = VoxsieveProcessor(), pcm(16_000), pcm(16_000, seed=1)

    async def main():
        async with participant(processor, 16_000) as ann:
            async with participant(processor, 16_000) as bob:
                from_ann, from_bob = await asyncio.gather(ann(first[:4000]), bob(second))
            return from_ann + await ann(first[4000:]), from_bob

    expected = tuple(model.stream(16_000).process(voice).tobytes() for voice in (first, second))
    assert asyncio.run(main()) == expected


def test_a_participant_who_has_left_no_longer_seems_to_speak(pcm):
    processor = VoxsieveProcessor()

    async def main():
        async with participant(processor, 16_000) as say:
            await say(pcm(16_000))
            assert processor.speech_probability > 0
        assert processor.speech_probability == 0

    asyncio.run(main())


def test_disabled_it_passes_audio_and_then_plays_nothing_stale(model, pcm):
    processor, audio = VoxsieveProcessor(), pcm(16_000)

    async def main():
        async with participant(processor, 16_000) as say:
            await say(pcm(16_000, seed=5))
            processor.enabled = False
            assert await say(audio) == processed(processor, audio, 16_000) == audio.tobytes()
            processor.enabled = True
            assert await say(audio) == model.stream(16_000).process(audio).tobytes()

    asyncio.run(main())


def test_frames_of_any_size_keep_their_form(model, pcm):
    processor, random = VoxsieveProcessor(), np.random.default_rng(0)
    for rate, channels in [(48_000, 2), (48_000, 1), (22_050, 1)]:
        audio, stream = pcm(rate, channels), model.stream(rate)
        for chunk in np.split(audio, np.unique(random.integers(1, len(audio), 20))):
            out = processor._process(frame_of(chunk, rate, userdata={"lk": 1}))
            assert bytes(out.data) == stream.process(chunk).tobytes()
            assert (out.sample_rate, out.num_channels, out.userdata) == (rate, channels, {"lk": 1})
            assert processor.speech_probability == stream.speech_probability
            assert not out.data.readonly


def test_a_close_or_a_new_participant_starts_afresh_and_a_renewed_token_does_not(model, pcm):
    processor, audio, stream = VoxsieveProcessor(), pcm(16_000), model.stream(16_000)

    def meet(name):
        processor._on_stream_info_updated(
            room_name="room", participant_identity=name, publication_sid="TR_1"
        )

    for event, is_fresh in [
        (lambda: meet("ann"), True),
        (lambda: meet("ann"), False),
        (lambda: meet("bob"), True),
        (processor._close, True),
    ]:
        event()
        if is_fresh:
            stream.reset()
        assert processed(processor, audio, 16_000) == stream.process(audio).tobytes()


def test_strength_changes_in_a_call(model, pcm):
    processor, audio = VoxsieveProcessor(max_reduction_db=6), pcm(16_000)
    stream = model.stream(16_000, max_reduction_db=6)
    assert processed(processor, audio, 16_000) == stream.process(audio).tobytes()
    processor.max_reduction_db, stream.max_reduction_db = None, model.spec.max_reduction_db
    assert processed(processor, audio, 16_000) == stream.process(audio).tobytes()


def test_only_the_talker_who_was_silent_longest_is_forgotten(model, pcm, monkeypatch):
    monkeypatch.setattr(talkers, "TALKERS_KEPT", 2)
    room, audio = talkers.Talkers(model, None), pcm(16_000)
    fresh = model.stream(16_000).process(audio).tobytes()
    outputs = [room.process(name, audio.tobytes(), 16_000, 1) for name in "abacab"]
    assert [output == fresh for output in outputs] == [True, True, False, True, False, True]
