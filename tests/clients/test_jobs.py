import os
from pathlib import Path

import pytest

from voxsieve.clients.jobs import plan_jobs
from voxsieve.streaming.errors import InputError


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in (
        "in/a.wav",
        "in/day/b.mp3",
        "in/notes.txt",
        "other/a.wav",
        "old/c.wma",
        "old/d.mpg",
        "old/e.flv",
        "old/f.mxf",
    ):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    Path("empty").mkdir()


def outputs(inputs, output, **options):
    return [str(path) for job in plan_jobs(inputs, output, **options).jobs for path in job.outputs]


@pytest.mark.parametrize(
    ("inputs", "output", "expected"),
    [
        (["in/a.wav"], "x.flac", ["x.flac"]),
        (["in/a.wav"], "new/", ["new/a.wav"]),
        (["in/a.wav"], "empty", ["empty/a.wav"]),
        (["in/a.wav", "./in/a.wav"], "x.wav", ["x.wav"]),
        (["in/a.wav", "in/day/b.mp3"], "out", ["out/a.wav", "out/b.mp3"]),
        (["in"], "out", ["out/a.wav", "out/day/b.mp3"]),
        (["in", "other"], "out", ["out/in/a.wav", "out/in/day/b.mp3", "out/other/a.wav"]),
        (["old"], "out", ["out/c.wma.flac", "out/d.mpg.mkv", "out/e.flv", "out/f.mxf.mov"]),
    ],
)
def test_outputs_are_placed(inputs, output, expected):
    assert outputs(inputs, output) == expected


def test_folder_run_never_reads_its_own_output():
    for name in ("in/clean/a.wav", "in/rest/a.wav"):
        Path(name).parent.mkdir()
        Path(name).touch()
    plan = plan_jobs(["in"], "in/clean", rest="in/rest")
    assert [str(job.source) for job in plan.jobs] == ["in/a.wav", "in/day/b.mp3"]


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize(
    ("option", "name"), [("output", "x.wav"), ("rest", "x.wav"), ("plot", "x.png")]
)
def test_input_is_never_overwritten_through_a_link(link, option, name):
    link("in/a.wav", name)
    with pytest.raises(InputError, match="is an input"):
        plan_jobs(["in/a.wav"], **{"output": "out.wav", option: name}, overwrite=True)


@pytest.mark.parametrize(
    ("inputs", "output", "options", "cause"),
    [
        (["in/a.wav"], "in/day/../a.wav", {}, "is an input"),
        (["in"], "in", {}, "is an input"),
        (["in/a.wav", "other/a.wav"], "out", {}, "would both become out/a.wav"),
        (["in/a.wav"], "x.wav", {"rest": "./x.wav"}, "named for two outputs"),
        (["in"], "out", {"rest": "out"}, "named for two outputs"),
        (["in/a.wav"], "-", {"rest": "-"}, "named for two outputs"),
        (["in"], "x.wav", {}, "must be a folder"),
        (["in"], "-", {}, "must be a folder"),
        (["in"], "in/notes.txt", {}, "must be a folder"),
        (["in/a.wav", "-"], "out", {}, "cannot be cleaned together"),
        (["-"], "empty", {}, "has no name"),
        (["in"], "", {}, "for -o is empty"),
        (["in"], "out", {"rest": ""}, "for --rest is empty"),
        (["in/a.wav"], "x.wav", {"plot": ""}, "for --plot is empty"),
        ([""], "out", {}, "for an input is empty"),
        (["empty"], "out", {}, "holds no audio"),
        (["in/a.wav"], "x.txt", {}, "extension must be one of"),
        (["in/a.wav"], os.devnull, {}, "not a regular file"),
        (["in/a.wav"], "x.wav", {"plot": "x.doc"}, "extension must be one of"),
        (["in"], "out", {"plot": "x.png"}, "draws one recording"),
    ],
)
def test_unsafe_or_unclear_request_is_refused(inputs, output, options, cause):
    with pytest.raises(InputError, match=cause):
        plan_jobs(inputs, output, overwrite=True, **options)


def test_output_may_not_land_among_the_inputs():
    Path("in/in").mkdir()
    Path("in/in/e.wav").touch()
    with pytest.raises(InputError, match="among the inputs"):
        plan_jobs(["in"], ".")
