import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import signals
import soundfile
from serving import PATIENCE_SECONDS, wait_for

import voxsieve

EXAMPLES = Path(__file__).parents[2] / "examples"
RATE = 16_000


@pytest.fixture(autouse=True)
def noisy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VOXSIEVE_TOKEN", raising=False)
    soundfile.write("noisy.wav", signals.noisy(1, RATE)[:-37], RATE)
    return samples("noisy.wav")


def samples(name):
    return soundfile.read(name, dtype="int16")[0]


def run(name, *more, **variables):
    return subprocess.run(
        [sys.executable, EXAMPLES / name, "noisy.wav", "clean.wav", *more],
        env=os.environ | {"no_proxy": "127.0.0.1"} | variables,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )


def test_plain_websockets_cleans_a_file_or_says_why_not(start_server, noisy):
    url = f"ws://127.0.0.1:{start_server(token='sesame', max_streams=4).port}"
    assert run("plain_websockets.py", url).stderr.startswith("error: a token is needed")
    assert run("plain_websockets.py", url, VOXSIEVE_TOKEN="sesame").stderr == ""
    np.testing.assert_array_equal(samples("clean.wav"), voxsieve.denoise(noisy, RATE))


@pytest.mark.parametrize("name", ["pipecat_pipeline.py", "livekit_frames.py"])
def test_a_framework_hears_what_a_stream_returns(name, model, noisy):
    done = run(name)
    assert done.returncode == 0, done.stderr
    # Loops just compiled and loops from the cache round apart.
    np.testing.assert_allclose(samples("clean.wav"), model.stream(RATE).process(noisy), atol=4)


def test_a_telephone_call_comes_back_cleaner(server):
    speech = signals.speech(2, 8000)
    line = speech + signals.noise(2, 8000)
    soundfile.write("noisy.wav", line, 8000)
    command = [sys.executable, EXAMPLES / "twilio_bridge.py", "0", f"ws://127.0.0.1:{server.port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as bridge:
        try:
            done = run("twilio_mock_caller.py", bridge.stdout.readline().split()[-1].decode())
            wait_for(lambda: server.metric("streams") == 0)
        finally:
            bridge.kill()
        assert (done.stderr, bridge.stderr.read()) == ("", b"")
    heard, rate = soundfile.read("clean.wav")
    assert (rate, len(heard)) == (8000, len(line))
    assert signals.snr_db(speech, heard) > signals.snr_db(speech, line) + 3
    assert signals.snr_db(voxsieve.denoise(line, 8000), heard) > 20
