"""`/v1/stream` over real sockets."""

import json
import logging
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import soundfile
from serving import Transcript
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import voxsieve
from voxsieve.server import steps

END = '{"type": "end"}'


def pieces(audio, size=640):
    data = audio.tobytes()
    return [data[start : start + size] for start in range(0, len(data), size)]


def test_streams_of_several_models_and_rates_each_equal_denoise(
    server, audio, look_ahead_model_path
):
    def check(index):
        own, rate = np.roll(audio, 999 * index), [8_000, 16_000, 48_000][index % 3]
        name, source = ("default",) * 2 if index % 4 else ("all-pass", look_ahead_model_path)
        heard = server.talk([*pieces(own, 333 + index), END], f"sample_rate={rate}&model={name}")
        assert heard.audio == voxsieve.denoise(own, rate, model=source).tobytes()
        ready, done = heard.texts
        assert (ready["type"], ready["model"], ready["sample_rate"]) == ("ready", name, rate)
        assert done == {"type": "done", "samples_in": len(own), "samples_out": len(own)}
        assert heard.code == 1000

    with ThreadPoolExecutor(12) as threads:
        list(threads.map(check, range(12)))


def test_each_family_is_served_beside_the_default(start_server, family_source, audio):
    server, own = start_server(model=("default", family_source), max_streams=999), audio[:8000]

    def check(index):
        source, rate = [family_source, "default"][index % 2], [8_000, 16_000, 48_000][index % 3]
        query = f"sample_rate={rate}&model={Path(source).stem}&output=both"
        heard = server.talk([*pieces(own, 333 + index), END], query)
        assert heard.audio == np.stack(voxsieve.separate(own, rate, model=source), 1).tobytes()
        stream = voxsieve.load(source).stream(rate)
        assert heard.texts[0]["delay_samples"] == stream.delay_samples + 1

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(check, range(6)))


def test_a_long_recording_may_be_sent_whole_or_in_fragments(server, audio):
    long = np.tile(audio, 40)
    heard = server.talk([long.tobytes(), pieces(audio), END])
    assert heard.audio == voxsieve.denoise(np.append(long, audio), 16_000).tobytes()


def test_a_client_may_wait_for_each_reply(server, audio):
    with server.connect("sample_rate=16000&reply=each") as websocket:
        websocket.recv()
        for message in [b"", *pieces(audio[:2000], 101), bytes(100_001)]:
            websocket.send(message)
            assert len(websocket.recv(30)) == len(message)


def test_the_documented_client_cleans_a_file(server, audio, tmp_path):
    page = (Path(__file__).parents[2] / "docs/protocol.md").read_text()
    program = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    assert len(program.splitlines()) <= 15
    soundfile.write(tmp_path / "noisy.wav", audio, 16_000)
    program = program.replace(":8000", f":{server.port}")
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, timeout=120)
    clean, _ = soundfile.read(tmp_path / "clean.wav", dtype="int16")
    np.testing.assert_array_equal(clean, voxsieve.denoise(audio, 16_000))


@pytest.mark.parametrize(
    ("query", "messages", "code", "words"),
    [
        ("sample_rate=1", [], 1008, "sample_rate"),
        ("sample_rate=16000&model=/etc/default.onnx", [], 1008, "default, all-pass"),
        ("sample_rate=16000", ["nonsense"], 1007, "JSON"),
        ("sample_rate=16000&encoding=f32le", [np.float32("nan").tobytes()], 1007, "NaN"),
        ("sample_rate=16000", [bytes(9 << 20)], 1009, "--max-message-mib"),
        ("sample_rate=16000", [[bytes(3 << 20)] * 2], 1009, "--max-message-mib"),
        ("sample_rate=16000", [bytes(3), END], 1007, "inside a sample"),
        ("sample_rate=16000", [bytes(320_000), END, bytes(2)], 1007, "after end"),
    ],
)
def test_a_bad_client_is_told_why_and_harms_no_other(server, audio, query, messages, code, words):
    with server.connect() as neighbour:
        neighbour.send(audio[:8000].tobytes())
        server.talk(messages, query).assert_refused(code, words)
        neighbour.send(audio[8000:].tobytes())
        neighbour.send(END)
        assert Transcript(neighbour).audio == voxsieve.denoise(audio, 16_000).tobytes()


def test_a_malformed_frame_is_named(server):
    with server.connect() as websocket:
        websocket.socket.sendall(b"\x82\x02hi")  # A client must mask its frames.
        Transcript(websocket).assert_refused(1002, "masking")


def test_another_path_is_not_found(server):
    with pytest.raises(InvalidStatus, match="404"):
        connect(f"ws://127.0.0.1:{server.port}/v2/stream", proxy=None).close()


def test_a_fault_in_the_engine_ends_only_its_own_stream(server, audio, monkeypatch):
    def process_many(streams, chunks):
        if any(stream.max_reduction_db == 13 for stream in streams):
            raise RuntimeError("a secret detail")
        return voxsieve.process_many(streams, chunks)

    monkeypatch.setattr(steps, "process_many", process_many)
    faults = server.metric("errors_total", cause="fault")
    with server.connect() as neighbour:
        neighbour.send(np.tile(audio, 10).tobytes())
        heard = server.talk([audio.tobytes()], "sample_rate=16000&max_reduction_db=13")
        neighbour.send(END)
        assert Transcript(neighbour).audio == voxsieve.denoise(np.tile(audio, 10), 16_000).tobytes()
    heard.assert_refused(1011, "the server failed")
    assert "secret" not in json.dumps(heard.texts)
    assert server.metric("errors_total", cause="fault") == faults + 1


def test_a_full_server_refuses_newcomers_until_a_place_is_free(start_server, audio):
    server = start_server(max_streams=3)
    with ExitStack() as stack:
        inside = [stack.enter_context(server.connect()) for _ in range(3)]
        server.talk([]).assert_refused(1013, "full")
        assert (server.metric("streams"), server.metric("refusals_total", cause="full")) == (3, 1)
        inside[0].send(audio.tobytes())
        inside[0].send(END)
        assert Transcript(inside[0]).audio == voxsieve.denoise(audio, 16_000).tobytes()
        assert server.talk([END]).code == 1000
    assert server.metric("audio_seconds_total") == pytest.approx(len(audio) / 16_000)
    for histogram in ("step_seconds", "batch_size", "queue_delay_seconds"):
        assert server.metric(f"{histogram}_count") > 0


def test_each_stream_gets_one_log_line_with_no_token(start_server, audio, caplog):
    server = start_server(token="s3cret")
    with caplog.at_level(logging.INFO, "voxsieve.server"):
        server.talk([audio.tobytes(), END])
        server.talk([], "sample_rate=16000&s3cret%0Aforged=1")
    done, refused = (line for line in caplog.messages if line.startswith("stream"))
    assert "audio_seconds=1.00" in done
    assert done.endswith("code=1000 outcome=done")
    assert refused.endswith("refused=bad_settings")
    assert "s3cret" not in caplog.text
