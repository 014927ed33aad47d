import errno
import os
import resource
import signal
import tracemalloc
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import soundfile

from voxsieve.clients.batch import run_plan
from voxsieve.clients.jobs import plan_jobs

RATE = 8_000
AUDIO = np.random.default_rng(0).integers(-9_000, 9_000, 5 * RATE, np.int16)


class Halver:
    """Calls half of each sample speech, and holds a block back as a real separator might."""

    def __init__(self, sample_rate):
        self.held = np.zeros((0, 1), np.int16)

    def process(self, chunk):
        ready, self.held = self.held, chunk
        return ready // 2, ready - ready // 2

    def flush(self):
        return self.process(None)


@pytest.fixture(autouse=True)
def recordings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in/day").mkdir(parents=True)
    for name in ("in/a.wav", "in/day/b.flac"):
        soundfile.write(name, AUDIO, RATE)


def run(inputs, output, separator=Halver, **options):
    return run_plan(plan_jobs(inputs, output, **options), lambda rate: nullcontext(separator(rate)))


def files(folder):
    return sorted(str(path) for path in Path(folder).rglob("*") if path.is_file())


def samples(name):
    return soundfile.read(name, dtype="int16")[0]


def test_speech_and_rest_mirror_the_folder():
    assert run(["in"], "out", rest="rest") == 0
    for name in ("a.wav", "day/b.flac"):
        np.testing.assert_array_equal(samples(f"out/{name}"), AUDIO // 2)
        np.testing.assert_array_equal(samples(f"rest/{name}"), AUDIO - AUDIO // 2)


def test_bad_file_does_not_stop_the_others(capsys):
    Path("in/bad.wav").write_text("not audio")
    soundfile.write("in/cut.flac", AUDIO, RATE)
    os.truncate("in/cut.flac", 60_000)
    assert run(["in"], "out") == 1
    assert files("out") == ["out/a.wav", "out/day/b.flac"]
    bad, cut, summary = capsys.readouterr().err.splitlines()
    assert bad.startswith("error: in/bad.wav is not an audio")
    assert cut.startswith("error: in/cut.flac is truncated")
    assert summary == "2 cleaned, 2 failed."


def test_folder_run_resumes(capsys):
    Path("out").mkdir()
    Path("out/a.wav").write_text("done before")
    assert run(["in"], "out") == 0
    assert Path("out/a.wav").read_text() == "done before"
    assert capsys.readouterr().err.startswith("1 cleaned, 1 already done")
    assert run(["in"], "out", overwrite=True) == 0
    assert len(samples("out/a.wav")) == len(AUDIO)


def test_rest_added_to_a_finished_run_is_written_alone():
    assert run(["in"], "out") == 0
    Path("out/a.wav").write_text("done before")
    assert run(["in"], "out", rest="rest") == 0
    assert Path("out/a.wav").read_text() == "done before"
    np.testing.assert_array_equal(samples("rest/a.wav"), AUDIO - AUDIO // 2)


def test_missing_input_is_never_already_done(capsys):
    Path("out").mkdir()
    Path("out/gone.wav").touch()
    assert run(["in/a.wav", "gone.wav"], "out") == 1
    assert capsys.readouterr().err == "error: gone.wav does not exist.\n1 cleaned, 1 failed.\n"


def test_bad_folder_does_not_stop_the_others(monkeypatch, capsys):
    def scandir(path, scandir=os.scandir):  # Permissions would not stop root.
        if Path(path).name == "day":
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scandir)
    Path("empty").mkdir()
    assert run(["in", "empty"], "out") == 1
    assert Path("out/in/a.wav").exists()
    assert capsys.readouterr().err.splitlines() == [
        "error: cannot list in/day: Permission denied.",
        "error: empty holds no audio or video files.",
        "1 cleaned, 2 failed.",
    ]


@pytest.mark.parametrize("existing", ["x.wav", "rest.wav", "x.png"])
def test_existing_output_needs_overwrite(capsys, existing):
    Path(existing).write_text("mine")
    assert run(["in/a.wav"], "x.wav", rest="rest.wav", plot="x.png") == 1
    assert f"{existing} exists. Pass --overwrite" in capsys.readouterr().err
    assert Path(existing).read_text() == "mine"


def test_interrupt_leaves_no_file():
    class Interrupted(Halver):
        def flush(self):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(["in/a.wav"], "out/x.m4a", Interrupted, rest="out/rest.wav", plot="out/x.png")
    assert files("out") == []


def test_failed_write_is_named_and_leaves_no_file(capsys):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        status = run(["in/a.wav"], "out/x.wav")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert status == 1
    assert capsys.readouterr().err == "error: cannot write out/x.wav: File too large.\n"
    assert files("out") == []


def test_output_under_a_file_is_refused(capsys):
    assert run(["in/a.wav"], "in/day/b.flac/x.wav") == 1
    assert "in/day/b.flac is not a folder" in capsys.readouterr().err


def test_output_name_may_look_like_a_protocol():
    assert run(["in/a.wav"], "take:1/x.m4a") == 0
    assert files("take:1") == ["take:1/x.m4a"]


def test_memory_does_not_grow_with_duration():
    soundfile.write("long.wav", np.tile(AUDIO, 120), RATE)
    tracemalloc.start()
    assert run(["long.wav"], "x.wav", rest="rest.wav") == 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < Path("long.wav").stat().st_size / 2
