import io
import os
import pty
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
import pytest
import signals
import soundfile

import voxsieve
from voxsieve.cli import main

RATE = 16_000
COMMAND = [sys.executable, "-m", "voxsieve", "denoise"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture(autouse=True)
def noisy(tmp_path, monkeypatch):
    """Two talkers in noise, one on each channel, saved as in.wav."""
    monkeypatch.chdir(tmp_path)
    talkers = [
        signals.speech(5, RATE, seed) + 0.3 * signals.noise(5, RATE, seed) for seed in (1, 2)
    ]
    soundfile.write("in.wav", np.stack(talkers, axis=1), RATE)
    return samples("in.wav")


def samples(file):
    return soundfile.read(file, dtype="int16")[0]


def test_file_is_cleaned_as_the_python_interface_cleans_it(noisy):
    assert main(["denoise", "in.wav", "-o", "out.flac", "--rest", "rest.wav"]) == 0
    np.testing.assert_allclose(samples("out.flac"), voxsieve.denoise(noisy, RATE), atol=1)
    np.testing.assert_array_equal(samples("out.flac") + samples("rest.wav"), noisy)


def test_zero_reduction_returns_the_input(noisy):
    assert main(["denoise", "in.wav", "-o", "out.wav", "--max-reduction-db", "0"]) == 0
    np.testing.assert_array_equal(samples("out.wav"), noisy)


@pytest.mark.parametrize("length", [1, 5 * RATE])
def test_plot_is_drawn(noisy, length):
    soundfile.write("会議 $x_$.wav", noisy[:length], RATE)
    assert main(["denoise", "会議 $x_$.wav", "-o", "out.wav", "--plot", "plot.png"]) == 0
    with av.open("plot.png") as container:
        assert next(container.decode(video=0)).to_ndarray(format="gray").std() > 20


@pytest.mark.parametrize(
    ("audio", "sample_rate", "cause"),
    [(np.full(100, np.nan), RATE, "NaN"), (np.zeros(100), 4_000, "rate")],
)
def test_audio_the_engine_refuses_is_named(capsys, audio, sample_rate, cause):
    soundfile.write("bad.wav", audio, sample_rate, "FLOAT")
    assert main(["denoise", "bad.wav", "-o", "out.wav"]) == 1
    message = capsys.readouterr().err
    assert message.startswith("error: bad.wav: ")
    assert cause in message
    assert sorted(path.name for path in Path().iterdir()) == ["bad.wav", "in.wav"]


def test_pipe_gives_output_before_its_input_ends(noisy):
    data = Path("in.wav").read_bytes()
    with (
        ThreadPoolExecutor() as threads,
        subprocess.Popen([*COMMAND, "-", "-o", "-"], **PIPES) as process,
    ):
        early = threads.submit(process.stdout.read, len(data) - 50_000)
        with process.stdin:
            process.stdin.write(data[:-1_000])
            process.stdin.flush()
            received = early.result(timeout=60)
            process.stdin.write(data[-1_000:])
        received += process.stdout.read()
        assert (process.wait(), process.stderr.read()) == (0, b"")
    np.testing.assert_allclose(samples(io.BytesIO(received)), voxsieve.denoise(noisy, RATE), atol=1)


def test_closed_pipe_ends_quietly():
    with subprocess.Popen([*COMMAND, "in.wav", "-o", "-", "--rest", "r.wav"], **PIPES) as process:
        assert process.stdout.read(4) == b"RIFF"
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (141, b"")
    assert list(Path().iterdir()) == [Path("in.wav")]


def test_signal_while_waiting_on_a_pipe_leaves_no_file():
    with subprocess.Popen([*COMMAND, "-", "-o", "out.wav"], **PIPES) as process:
        process.stdin.write(Path("in.wav").read_bytes()[:-1_000])
        process.stdin.flush()
        process.send_signal(signal.SIGTERM)
        assert process.wait(timeout=30) == 130
        assert b"Traceback" not in process.stderr.read()
    assert list(Path().iterdir()) == [Path("in.wav")]


def test_input_is_not_overwritten_through_standard_input():
    with Path("in.wav").open("rb") as file:
        result = subprocess.run(
            [*COMMAND, "-", "-o", "in.wav", "--overwrite"], stdin=file, capture_output=True
        )
    assert (result.returncode, b"is an input" in result.stderr) == (1, True)


def test_terminal_shows_a_progress_bar():
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([*COMMAND, "in.wav", "-o", "x.wav"], stderr=terminal, env=environment):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # Linux reports the end of a terminal as an error.
            while data := os.read(screen, 4_096):
                shown += data
    os.close(screen)
    assert b"in.wav" in shown
    assert b"100%" in shown


def decode(path):
    with av.open(str(path)) as container:
        frames = list(container.decode(audio=0))
    converter = av.AudioResampler(format="flt")
    blocks = [b.to_ndarray().reshape(b.samples, -1) for f in frames for b in converter.resample(f)]
    return np.concatenate(blocks), frames[0].sample_rate


def test_every_everyday_file_keeps_its_shape_and_is_cleaned_in_place(shared, model):
    folder = shared / "formats"
    assert main(["denoise", str(folder), "-o", "out"]) == 0
    sources = sorted(folder.glob("*/*"))
    assert len(sources) == len(list(Path("out").glob("*/*"))) > 30
    for source in sources:
        audio, sample_rate = decode(source)
        output, output_rate = decode("out" / source.relative_to(folder))
        assert (output.shape, output_rate) == (audio.shape, sample_rate), source.name
        if source.parent.name == "saved":
            expected = voxsieve.denoise(audio, sample_rate, model=model)
            assert np.sum((output - expected) ** 2) < 0.1 * np.sum(expected**2), source.name


def write_clips(noisy):
    """Unequal lengths, one under a frame and one of several blocks, in mixed rates and forms."""
    Path("clips").mkdir()
    forms = [(RATE, "PCM_16", 0)] * 4 + [(22_050, "PCM_16", slice(None)), (RATE, "FLOAT", 1)]
    lengths = [1, 160, 5 * RATE, *np.random.default_rng(0).integers(100, RATE, 33)]
    for index, length in enumerate(lengths):
        rate, subtype, channels = forms[index % len(forms)]
        soundfile.write(f"clips/{index}.wav", noisy[-length:, channels] / 32768, rate, subtype)
    return sorted(Path("clips").iterdir())


def test_clips_that_share_steps_come_out_as_each_does_alone(noisy, capsys):
    clips = write_clips(noisy)
    soundfile.write("clips/11-bad.wav", np.append(noisy[:, 0] / 32768, np.nan), RATE, "FLOAT")
    Path("clips/2-bad.wav").write_text("not audio")
    assert main(["denoise", "clips", "-o", "out"]) == 1
    assert capsys.readouterr().err.endswith(f"{len(clips)} cleaned, 2 failed.\n")
    assert sorted(Path("out").iterdir()) == [Path("out", clip.name) for clip in clips]
    for clip in clips:
        audio, rate = soundfile.read(clip)
        cleaned = soundfile.read(Path("out", clip.name))[0]
        np.testing.assert_allclose(cleaned, voxsieve.denoise(audio, rate), atol=2**-15)


def test_stopped_folder_run_leaves_only_whole_files_and_resumes(noisy, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    clips = write_clips(noisy)
    with monkeypatch.context() as patch:
        patch.setattr("voxsieve.clients.batch.printable", interrupt)
        Path("clips/15-bad.wav").touch()
        assert main(["denoise", "clips", "-o", "out"]) == 130
    assert not list(Path("out").glob(".*"))
    assert len(list(Path("out").iterdir())) < len(clips)
    Path("clips/15-bad.wav").unlink()
    assert main(["denoise", "clips", "-o", "out"]) == 0
    for clip in clips:
        assert soundfile.info(Path("out", clip.name)).frames == soundfile.info(clip).frames


def test_a_second_interrupt_waits_for_partial_files_to_be_removed(noisy, monkeypatch):
    def interrupt_twice(streams, chunks):
        for _ in range(2):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.2)
        return [(chunk, chunk) for chunk in chunks]

    Path("clips").mkdir()
    soundfile.write("clips/a.wav", np.resize(noisy, 10 * RATE), RATE)
    monkeypatch.setattr("voxsieve.clients.crew.separate_many", interrupt_twice)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A runner may ignore it.
    try:
        assert main(["denoise", "clips", "-o", "out"]) == 130
    finally:
        signal.signal(signal.SIGINT, previous)
    assert not list(Path("out").iterdir())
