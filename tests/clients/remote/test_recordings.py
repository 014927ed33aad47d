import asyncio
import io
import re
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import signals
import soundfile
from serving import wait_for

import voxsieve

RATE = 16_000
ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize(
    ("dtype", "shape", "rate"),
    [
        (np.int16, (-1,), 16_000),
        (np.int16, (-1, 1), 8_000),
        (np.float32, (-1, 2), 44_100),
        (np.float64, (-1, 6), 48_000),
        (np.float16, (-1,), 22_050),
    ],
)
def test_arrays_come_back_as_the_engine_returns_them(server, client_of, talk, dtype, shape, rate):
    audio = (talk if dtype == np.int16 else talk / 32768)[:90_000].astype(dtype).reshape(shape)
    remote = client_of(server.port).separate(audio, rate, max_reduction_db=12)
    for got, wanted in zip(
        remote, voxsieve.separate(audio, rate, max_reduction_db=12), strict=True
    ):
        np.testing.assert_array_equal(got, wanted, strict=True)


def test_asyncio_cleans_recordings_side_by_side(server, client_of, talk, look_ahead_model_path):
    client = client_of(server.port, voxsieve.AsyncClient, model=look_ahead_model_path.stem)
    recordings = [talk[:length] for length in (0, 1, 255, 1025, len(talk))]

    async def main():
        return await asyncio.gather(*(client.denoise(audio, RATE) for audio in recordings))

    for audio, clean in zip(recordings, asyncio.run(main()), strict=True):
        wanted = voxsieve.denoise(audio, RATE, model=look_ahead_model_path)
        np.testing.assert_array_equal(clean, wanted, strict=True)


def test_zero_reduction_is_exact_even_for_float64(server, client_of):
    audio = np.random.default_rng(0).uniform(-1, 1, 5000)
    clean = client_of(server.port).denoise(audio, RATE, max_reduction_db=0)
    np.testing.assert_array_equal(clean, audio)


def test_bytes_may_be_cut_anywhere_and_a_flush_starts_afresh(server, client_of, talk):
    cuts = np.sort(np.random.default_rng(0).integers(0, talk.nbytes, 50))
    with client_of(server.port).recording(RATE) as recording:
        for _ in range(2):
            pairs = [recording.process(p.tobytes()) for p in np.split(talk.view(np.uint8), cuts)]
            speech = b"".join(pair[0] for pair in [*pairs, recording.flush()])
            assert speech == voxsieve.denoise(talk, RATE).tobytes()


def test_mulaw_bytes_come_back_as_mulaw(server, client_of, talk):
    form = {"samplerate": 8000, "subtype": "ULAW", "format": "RAW"}
    soundfile.write(file := io.BytesIO(), talk, **form)
    clean = client_of(server.port).denoise(file.getvalue(), 8000, encoding="mulaw")
    before, after = (
        soundfile.read(io.BytesIO(data), channels=1, **form)[0] for data in (file.getvalue(), clean)
    )
    assert signals.snr_db(voxsieve.denoise(before, 8000), after) > 30


def test_a_refused_chunk_costs_nothing(server, client_of, talk):
    audio = talk[:9000] / np.float32(32768)
    with client_of(server.port).recording(RATE) as recording:
        first = recording.process(audio[:5000])[0]
        for bad in (audio * np.nan, audio * 1e4, talk, audio.reshape(-1, 2), [0.0], audio > 0):
            with pytest.raises(voxsieve.InputError):
                recording.process(bad)
        speech = np.concatenate([first, recording.process(audio[5000:])[0], recording.flush()[0]])
    np.testing.assert_array_equal(speech, voxsieve.denoise(audio, RATE))


def test_cut_connections_leave_no_audible_seam(server, client_of, start_relay, talk):
    relay = start_relay(server.port, cuts=[90_001, 30_000, 50, 120_000])
    with client_of(relay.port).recording(RATE) as recording:
        speech = np.concatenate([recording.process(talk)[0], recording.flush()[0]])
    assert (relay.connections, recording.resumptions) == (5, 3)
    assert signals.snr_db(voxsieve.denoise(talk, RATE), speech) > 25


def test_a_full_server_is_tried_until_it_has_room(start_server, client_of, talk):
    small = start_server(max_streams=1)

    async def main():
        client = client_of(small.port, voxsieve.AsyncClient)
        async with client.live(RATE):
            with pytest.raises(voxsieve.ServerError, match=r"Gave up after 0\.2 s") as caught:
                await client_of(small.port, voxsieve.AsyncClient, retry_seconds=0.2).denoise(
                    talk, RATE
                )
            assert caught.value.cause == "full"
            refusals = small.metric("refusals_total")
            waiting = asyncio.create_task(client.denoise(talk, RATE))
            await asyncio.to_thread(wait_for, lambda: small.metric("refusals_total") > refusals)
        return await waiting

    np.testing.assert_array_equal(asyncio.run(main()), voxsieve.denoise(talk, RATE))


def test_channels_take_turns_on_a_server_with_one_place(start_server, client_of, caplog):
    audio = np.random.default_rng(0).integers(-9000, 9000, (25 * 8000, 3), np.int16)
    client = client_of(start_server(max_streams=1).port)
    speech = client.denoise(audio, 8000, max_reduction_db=1e-9)
    np.testing.assert_allclose(speech, audio, atol=1)
    assert caplog.text.count("They take turns") == 1


def test_memory_does_not_grow_with_length(server, client_of, talk):
    with client_of(server.port).recording(RATE) as recording:
        recording.process(talk)
        tracemalloc.start()
        for _ in range(40):
            recording.process(talk)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 25 * talk.nbytes  # This counts the server's thread too.


def test_leaving_early_frees_the_threads_and_the_server(server, client_of, talk):
    with client_of(server.port).recording(RATE) as recording:
        recording.process(np.stack([talk] * 3, axis=1))
    assert "voxsieve-client" not in {thread.name for thread in threading.enumerate()}
    wait_for(lambda: server.metric("streams") == 0)
    with pytest.raises(voxsieve.InputError, match="closed"):
        recording.process(talk)


def test_streams_that_nobody_closes_give_up_their_places(server, client_of, talk):
    client = client_of(server.port)
    stream, recording = client.live(RATE), client.recording(RATE)
    recording.process(talk[:800])
    wait_for(lambda: server.metric("streams") == 2)
    del stream, recording
    wait_for(lambda: server.metric("streams") == 0)
    wait_for(lambda: "voxsieve-client" not in {thread.name for thread in threading.enumerate()})


def test_neither_a_closed_recording_nor_an_empty_chunk_leaves_a_trace(server, client_of, talk):
    audio = talk[:4000] / np.float32(32768)

    async def main():
        recording = client_of(server.port, voxsieve.AsyncClient).recording(RATE)
        async with recording:
            await recording.process(b"odd")
        async with recording:
            pairs = [await recording.process(chunk) for chunk in (audio, b"")]
            return np.concatenate([speech for speech, _ in [*pairs, await recording.flush()]])

    np.testing.assert_array_equal(asyncio.run(main()), voxsieve.denoise(audio, RATE))


def test_the_manual_runs(server, monkeypatch):
    monkeypatch.chdir(ROOT)
    manual = (ROOT / "docs/client.md").read_text().replace(":8000", f":{server.port}")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", manual, re.S):
        exec(block, names)
    np.testing.assert_array_equal(names["clean"], voxsieve.denoise(names["audio"], names["rate"]))
    assert sum(len(output.audio) + output.gap_samples for output in names["outputs"]) == 16_000
