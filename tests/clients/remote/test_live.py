import asyncio
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from serving import PATIENCE_SECONDS, wait_for

import voxsieve

RATE = 16_000
PATIENT = {"max_delay_seconds": PATIENCE_SECONDS}


def heard(stream, samples):
    outputs = []
    while sum(len(output.audio) for output in outputs) < samples:
        outputs.append(stream.receive(PATIENCE_SECONDS))
    return outputs


def joined(outputs):
    return np.concatenate([output.audio for output in outputs])


def test_one_thread_sends_while_another_receives(server, client_of, talk):
    audio = talk[:20_000] / np.float32(32768)
    client = client_of(server.port)
    with ThreadPoolExecutor() as pool, client.live(RATE, encoding="f32le", **PATIENT) as stream:
        assert (stream.model, stream.frame_samples, stream.delay_samples) == ("default", 160, 320)
        assert stream.receive(timeout=0) is None
        outputs = pool.submit(list, stream)
        for chunk in np.array_split(audio, 47):
            stream.send(chunk)
        stream.end()
        np.testing.assert_array_equal(joined(outputs.result()), voxsieve.denoise(audio, RATE))
        with pytest.raises(voxsieve.InputError, match="has ended"):
            stream.send(audio)
    assert not any(output.gap_samples for output in outputs.result())


def test_asyncio_takes_bytes_cut_anywhere(server, client_of, talk, look_ahead_model_path):
    client = client_of(server.port, voxsieve.AsyncClient, model=look_ahead_model_path.stem)
    data = talk[:9000].tobytes()

    async def main():
        async with client.live(RATE, **PATIENT) as stream:
            for start in range(0, len(data), 333):
                await stream.send(data[start : start + 333])
            await stream.end()
            return b"".join([output.data async for output in stream])

    wanted = voxsieve.denoise(talk[:9000], RATE, model=look_ahead_model_path)
    assert asyncio.run(main()) == wanted.tobytes()


def test_strength_probability_and_flush_are_the_engines(server, client_of, talk, model):
    local = model.stream(RATE, max_reduction_db=3, whole_frames=True)
    first = local.process(talk[:8000])
    local.max_reduction_db = math.inf
    second, probability = local.process(talk[8000:16_000]), local.speech_probability
    wanted = np.concatenate([first, second, local.flush()])[local.delay_samples :]
    with client_of(server.port).live(RATE, max_reduction_db=3, **PATIENT) as stream:
        stream.send(talk[:8000] / 32768)
        stream.configure(max_reduction_db=math.inf)
        stream.send(talk[8000:16_000, None])
        stream.flush()
        np.testing.assert_array_equal(joined(heard(stream, 16_000)), wanted)
        assert stream.speech_probability == round(probability, 3)


def test_a_lost_connection_is_a_gap_and_keeps_the_strength(server, client_of, start_relay, talk):
    relay = start_relay(server.port)
    with client_of(relay.port).live(RATE, **PATIENT) as stream:
        stream.send(talk[:1600])
        heard(stream, 1440)
        stream.configure(0)
        relay.is_stalled = True
        stream.send(talk[1600:5000])
        relay.cut()
        wait_for(lambda: relay.connections > 1)
        stream.send(talk[5000:6000])
        assert not stream.is_connected
        relay.is_stalled = False
        relay.cut()
        wait_for(lambda: stream.is_connected)
        stream.send(talk[6000:9000])
        stream.end()
        outputs = list(stream)
    assert (outputs[0].start, outputs[0].gap_samples) == (6000, 6000 - 1440)
    np.testing.assert_array_equal(joined(outputs), talk[6000:9000])


def test_a_silent_network_never_blocks_the_sender(server, client_of, start_relay, talk, caplog):
    relay = start_relay(server.port)
    with client_of(relay.port).live(RATE, max_delay_seconds=0.2) as stream:
        relay.is_stalled = True
        for _ in range(100):
            stream.send(talk)
        wait_for(lambda: not stream.is_connected)
        stream.end()
        assert [(len(o.audio), o.gap_samples) for o in stream] == [(0, 100 * len(talk))]
    assert "fell more than 0.2 s behind" in caplog.text


def test_an_outage_that_lasts_raises_from_every_call(server, client_of, start_relay, talk):
    relay = start_relay(server.port)
    with client_of(relay.port, retry_seconds=0.3).live(RATE) as stream:
        relay.close()
        for call in (stream.receive, lambda: stream.send(talk), lambda: stream.receive(0)):
            with pytest.raises(voxsieve.ServerError, match=r"Gave up after 0\.3 s"):
                call()


def test_closing_wakes_a_thread_that_waits(server, client_of):
    with ThreadPoolExecutor() as pool:
        with client_of(server.port).live(RATE) as stream:
            outputs = pool.submit(list, stream)
            wait_for(outputs.running)
        assert outputs.result(PATIENCE_SECONDS) == []
    wait_for(lambda: server.metric("streams") == 0)


def test_bad_audio_is_refused_and_the_stream_goes_on(server, client_of, talk):
    with client_of(server.port).live(RATE, **PATIENT) as stream:
        for bad, words in [(np.full(9, np.nan), "NaN"), (np.zeros((9, 2)), "one channel")]:
            with pytest.raises(voxsieve.InputError, match=words):
                stream.send(bad)
        stream.send(b"\1\2\3")
        with pytest.raises(voxsieve.InputError, match="inside a sample"):
            stream.end()
        stream.send(b"\4")
        stream.end()
        assert len(joined(stream)) == 2


def test_nothing_comes_after_a_close(server, client_of, talk):
    async def main():
        async with client_of(server.port, voxsieve.AsyncClient).live(RATE) as stream:
            await stream.send(talk[:100])
        return [output async for output in stream]

    assert asyncio.run(main()) == []
