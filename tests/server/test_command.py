"""`voxsieve serve`: its settings, its workers and its shutdown."""

import argparse
import json
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import psutil
import pytest
from serving import Transcript, wait_for

import voxsieve
from voxsieve.cli import main
from voxsieve.commands import serve
from voxsieve.server.connection import LAST_PATIENCE_SECONDS
from voxsieve.server.frames import PIECE_BYTES
from voxsieve.server.settings import Settings

END = '{"type": "end"}'


def test_options_win_over_variables(monkeypatch):
    monkeypatch.setenv("VOXSIEVE_PORT", "1")
    monkeypatch.setenv("VOXSIEVE_MAX_STREAMS", "7")
    monkeypatch.setenv("VOXSIEVE_MODEL", "a.onnx, b.onnx")
    monkeypatch.setenv("VOXSIEVE_NO_TOKEN", "false")
    monkeypatch.setenv("VOXSIEVE_TOKEN", "")
    parser = argparse.ArgumentParser()
    serve.add_arguments(parser)
    settings = serve.read_settings(parser.parse_args(["--port", "0"]))
    assert settings == Settings(port=0, max_streams=7, model=("a.onnx", "b.onnx"))


@pytest.mark.parametrize(
    ("options", "variables", "words"),
    [
        (["--workers", "0"], {}, "--workers must be"),
        (["--drain-seconds", "nan"], {}, "--drain-seconds must be"),
        (["--allow-origin", "app.example"], {}, "--allow-origin takes"),
        (["--allow-host", "voice.example:443"], {}, "--allow-host takes"),
        (["--model", "missing.onnx"], {}, "no model file"),
        (["--model", "default", "--model", "my/default.onnx"], {}, "both be served"),
        (["--no-token"], {"VOXSIEVE_TOKEN": "x"}, "Choose one"),
        ([], {"VOXSIEVE_TOKEN": "x\n"}, "printable ASCII"),
        ([], {"VOXSIEVE_WORKERS": "two"}, "VOXSIEVE_WORKERS must be a whole number"),
    ],
)
def test_bad_settings_are_named(options, variables, words, monkeypatch, capsys):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert main(["serve", "--port", "0", *options]) == 1
    assert words in capsys.readouterr().err


def test_a_taken_port_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", "--port", str(taken.getsockname()[1])]) == 1
    assert "cannot listen on 127.0.0.1" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="uses the shell's ulimit")
def test_too_few_files_for_the_streams_are_named():
    command = 'ulimit -n 200 && exec "$0" -m voxsieve serve --port 0 --max-streams 150'
    ended = subprocess.run(["sh", "-c", command, sys.executable], capture_output=True, timeout=120)
    assert b"Raise `ulimit -n`" in ended.stderr


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_refuses_newcomers_and_lets_a_call_finish(run_command, audio, name):
    if signal.getsignal(signal.Signals[name]) == signal.SIG_IGN:
        signal.signal(signal.Signals[name], lambda *_: None)  # Or the server would ignore it too.
    command = run_command("--drain-seconds", "600")
    server = command.ready()
    with server.connect() as call:
        call.send(audio[:8000].tobytes())
        command.process.send_signal(signal.Signals[name])
        wait_for(lambda: server.http.get("/readyz").status_code == 503)
        assert server.http.get("/healthz").status_code == 200
        assert server.http.post("/v1/denoise", content=b"x").status_code == 503
        server.talk([]).assert_refused(1013, "shutting down")
        call.send(audio[8000:].tobytes())
        call.send(END)
        heard = Transcript(call)
    assert heard.audio == voxsieve.denoise(audio, 16_000).tobytes()
    assert heard.code == 1000
    assert command.process.wait(60) == 0
    assert "Traceback" not in command.log


@pytest.mark.parametrize("repeats", [1, 60], ids=["waiting for more", "with a backlog"])
def test_after_the_drain_a_call_gets_all_that_was_read(start_server, audio, repeats):
    server, sent = start_server(), np.tile(audio, repeats)
    with server.connect() as call:
        call.send(sent.tobytes() + b"\1")
        _, start = call.recv(), call.recv()
        [connection] = server.service.connections
        read_bytes = connection._wire.received_bytes
        server.begin_shutdown()
        heard = Transcript(call)
    heard.assert_refused(1012, "restarting")
    answered = sent[: len(start + heard.audio) // 2]
    assert start + heard.audio == voxsieve.denoise(answered, 16_000).tobytes()
    # The last piece of a message that was only partly read does not count as read.
    assert len(answered) == len(sent) or answered.nbytes > read_bytes - PIECE_BYTES - 16 > 0
    server.stop(hurry=False)


def test_after_the_drain_a_client_may_read_its_backlog_in_gulps(start_server, audio):
    server, sent = start_server(), np.tile(audio, 100)
    with server.connect(max_queue=1) as call:
        for piece in np.array_split(sent, 10):
            call.send(piece.tobytes())
        wait_for(lambda: server.metric("audio_seconds_total") > len(sent) / 16_000 - 0.02)
        server.begin_shutdown()
        time.sleep(LAST_PATIENCE_SECONDS + 1)
        heard = Transcript(call)
    heard.assert_refused(1012, "restarting")
    assert heard.audio == voxsieve.denoise(sent, 16_000).tobytes()


def test_after_the_drain_an_upload_is_told_to_try_again(start_server):
    server = start_server()
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as client:
        client.sendall(b"POST /v1/denoise HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n")
        wait_for(lambda: server.service.uploads.held)
        server.begin_shutdown()
        assert client.recv(12) == b"HTTP/1.1 503"


@pytest.mark.skipif(sys.platform != "linux", reason="--workers needs Linux")
def test_workers_share_a_token_a_limit_and_metrics_and_outlive_a_kill(run_command, tmp_path):
    options = ["--host", "0.0.0.0", "--workers", "2", "--max-streams", "24"]
    command = run_command(*options, VOXSIEVE_DRAIN_SECONDS="0", TMPDIR=str(tmp_path))
    server = command.ready(workers=2)
    workers = [
        child for child in psutil.Process(command.process.pid).children() if child.net_connections()
    ]
    with ExitStack() as stack:
        calls = [stack.enter_context(server.connect()) for _ in range(24)]
        assert {json.loads(call.recv())["type"] for call in calls} == {"ready"}
        server.talk([]).assert_refused(1013, "full")
        server.talk([], additional_headers={}).assert_refused(1008, "token")
        assert {server.metric("streams") for _ in range(8)} == {24}

        upload = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        head = f"Authorization: {server.credentials['Authorization']}\r\nContent-Length: 9"
        upload.sendall(f"POST /v1/denoise HTTP/1.1\r\nHost: x\r\n{head}\r\n\r\nRIFF".encode())
        [held] = wait_for(lambda: list(tmp_path.glob("voxsieve-upload-*/upload")))
        [holder] = [w for w in workers if any(f.path == str(held) for f in w.open_files())]
        holder.kill()
        command.ready(workers=3)
        assert not held.parent.exists()
        survivors = [call for call in calls if call.close_code is None]
        assert 0 < len(survivors) == server.metric("streams") < 24
        assert server.talk([END]).code == 1000

        command.process.terminate()
        assert {Transcript(call).code for call in survivors} == {1012}
    assert command.process.wait(60) == 0
    assert command.log.count("VOXSIEVE_TOKEN=") == 1
