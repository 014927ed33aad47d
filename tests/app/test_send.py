import os
import pty
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import signals
import soundfile
from serving import PATIENCE_SECONDS, wait_for

import voxsieve
from voxsieve.cli import main

RATE = 16_000
COMMAND = [sys.executable, "-m", "voxsieve", "send"]


@pytest.fixture(autouse=True)
def noisy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VOXSIEVE_TOKEN", raising=False)
    talkers = np.stack([signals.noisy(3, RATE, seed) for seed in (1, 2)], axis=1)
    soundfile.write("in.wav", talkers[:-37], RATE)
    return samples("in.wav")


def samples(file):
    return soundfile.read(file, dtype="int16")[0]


def at(port):
    return ["--server", f"http://127.0.0.1:{port}"]


def listing():
    return sorted(str(path) for path in Path().rglob("*") if path.is_file())


def test_a_folder_comes_out_byte_for_byte_as_from_denoise(server, noisy, capsys):
    Path("in/deep").mkdir(parents=True)
    soundfile.write("in/mono.flac", noisy[:, 0], 44_100, "PCM_24")
    soundfile.write("in/deep/six.wav", np.tile(noisy, 3)[:9000] / 32768, 48_000, "FLOAT")
    soundfile.write("in/stereo.wav", noisy, RATE)
    soundfile.write("in/phone.wav", noisy[:, 1], 8000, "ULAW")
    soundfile.write("in/slow.wav", noisy, 4000)
    Path("in/\x1b[2Jtext.wav").write_text("not audio")
    reports = []
    for command, *where in (["denoise"], ["send", *at(server.port)]):
        outputs = ["-o", f"{command}/speech", "--rest", f"{command}/rest"]
        assert main([command, "in", *outputs, "--max-reduction-db", "15", *where]) == 1
        reports.append(capsys.readouterr().err)
    assert reports[0] == reports[1]
    assert r"\x1b[2Jtext.wav is not an audio" in reports[1]
    assert "4 cleaned, 2 failed" in reports[1]
    local, remote = (
        {path.relative_to(side): path.read_bytes() for path in Path(side).rglob("*.*")}
        for side in ("denoise", "send")
    )
    assert len(remote) == 8
    assert local == remote


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("in.wav -o in.wav --overwrite", "an input is never overwritten"),
        ("in.wav -o old.wav", "Pass --overwrite"),
        ("gone.wav -o out.wav", "does not exist"),
        ("in.wav -o out.wav --model nope", "'nope'"),
        ("in.wav -o out.wav --max-reduction-db -1", "0 or more"),
        ("in.wav -o out.wav --retry-seconds nan", "0 or more"),
        ("in.wav -o out.wav --server a.invalid", "not a server's URL"),
    ],
)
def test_a_refusal_is_one_line_and_touches_no_file(server, capsys, arguments, words):
    Path("old.wav").write_text("mine")
    assert main(["send", *at(server.port), *arguments.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert (listing(), Path("old.wav").read_text()) == (["in.wav", "old.wav"], "mine")


def test_an_unreachable_server_stops_a_run_at_its_first_file(noisy, capsys):
    soundfile.write("other.wav", noisy, RATE)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        assert main(["send", "in.wav", "other.wav", "-o", "out", *at(port.getsockname()[1])]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: cannot reach")
    assert listing() == ["in.wav", "other.wav"]


def test_it_survives_a_restart_and_then_a_kill(run_command, noisy):
    audio = np.tile(noisy, (5, 1))
    soundfile.write("long.wav", audio, RATE)
    *thirds, last = np.array_split(np.fromfile("long.wav", np.uint8), 3)
    options, token = ["--drain-seconds", "0", "--max-streams", "4"], {"VOXSIEVE_TOKEN": "sesame"}
    serving = run_command(*options, **token)
    endpoint = serving.ready()
    endpoint.http.headers["Authorization"] = "Bearer sesame"
    command = [*COMMAND, "-", "-o", "out.wav", *at(endpoint.port), "--retry-seconds", "300"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | token, **pipes) as sending:
        try:
            for third, stop in zip(thirds, [signal.SIGTERM, signal.SIGKILL], strict=True):
                sending.stdin.write(third.tobytes())
                sending.stdin.flush()
                wait_for(lambda: endpoint.metric("audio_seconds_total") > 7)
                serving.process.send_signal(stop)
                serving.process.wait()
                serving = run_command(*options, "--port", str(endpoint.port), **token)
                serving.ready()
            notes = sending.communicate(last.tobytes(), PATIENCE_SECONDS)[1].decode()
        finally:
            sending.kill()
    assert sending.returncode == 0, notes
    assert "it is restarting" in notes
    assert "was lost" in notes
    assert samples("out.wav").shape == audio.shape
    assert signals.snr_db(voxsieve.denoise(audio, RATE), samples("out.wav")) > 25


def test_a_terminal_shows_progress_and_ctrl_c_leaves_nothing(noisy, start_server):
    soundfile.write("long.wav", np.tile(noisy, (5, 1)), RATE)
    small = start_server(max_streams=1)
    screen, terminal = pty.openpty()
    with small.connect():  # It takes the only place, so the command is still waiting.
        command = [*COMMAND, "long.wav", "-o", "out.wav", *at(small.port)]
        sending = subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"})
        os.close(terminal)
        shown = b""
        while not (b"Trying" in shown and b"long.wav" in shown):
            shown += os.read(screen, 4096)
        sending.send_signal(signal.SIGINT)
        with suppress(OSError):
            while data := os.read(screen, 4096):
                shown += data
    os.close(screen)
    assert sending.wait(PATIENCE_SECONDS) == 130
    assert b"%" in shown
    assert b"Traceback" not in shown
    assert listing() == ["in.wav", "long.wav"]
