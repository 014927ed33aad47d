"""The code in the docs runs. That of a client, the protocol or the microphone is tested with it."""

import argparse
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import soundfile

from voxsieve.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [
    path
    for pattern in ("*.md", "docs/*.md", "examples/*.md", "samples/*.md", "models/weights/*.md")
    for path in sorted(ROOT.glob(pattern))
]


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)
    return [code for kind, code in found if kind == language]


def run_python(page, **names):
    for block in blocks(page, "python"):
        exec(block, names)
    return names


def commands(page):
    """The arguments of each voxsieve command in a page's shell blocks."""
    text = "".join(blocks(page, "sh")).replace("\\\n", " ")
    lines = re.findall(r"(?:^|\| |^\w+=\S+ )(?:voxsieve|\./run) ([^|>\n]*)", text, re.M)
    return [shlex.split(line, comments=True) for line in lines]


def test_the_python_examples_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = run_python("docs/python.md")
    np.testing.assert_allclose(names["speech"] + names["rest"], names["audio"], atol=1e-6)
    assert len(names["tail"]) == names["stream"].delay_samples
    assert len(names["outs"]) == 100


def test_the_readme_cleans_the_sample_alike_by_command_and_in_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "samples", "samples")
    assert main(commands("README.md")[0]) == 0
    audio, sample_rate = soundfile.read("samples/noisy.flac", dtype="int16")
    names = run_python("README.md", audio=audio, sample_rate=sample_rate, chunk=audio[:100])
    np.testing.assert_array_equal(soundfile.read("clean.flac", dtype="int16")[0], names["clean"])
    assert len(names["out"]) == 100


def test_the_example_of_reading_files_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("talk.m4a", "long.mp4"):
        shutil.copy(ROOT / "samples/noisy.flac", name)  # Contents decide, and not names.
    assert run_python("docs/files.md")["sample_rate"] == 22_050


def test_every_documented_command_is_understood(monkeypatch):
    parse = argparse.ArgumentParser.parse_args

    def parse_only(parser, words):
        parse(parser, words)
        return argparse.Namespace(run=lambda _: 0)

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_only)
    documented = [words for page in PAGES for words in commands(page)]
    assert len(documented) > 20
    assert {main(words) for words in documented} == {0}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], path


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join([name, *module.parent.relative_to(ROOT / folder).parts])
        for name, folder in listed["package-dir"].items()
        for module in (ROOT / folder).rglob("*.py")
    }
    assert found == set(listed["packages"])
