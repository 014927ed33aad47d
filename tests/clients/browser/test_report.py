import base64
import io
import json
from contextlib import redirect_stdout

import numpy as np
import pytest
import scipy.stats
import signals
import soundfile
from playwright.sync_api import expect

import voxsieve
from voxsieve.cli import main

# By name, with the gain of the noise.
FILES = {"<img src=x> & é": 3, "b": 2, "c": 1.5, "d": 1, "e": 0.7, "f": 0.5, "g": 0.3}


def evaluate(*arguments):
    with redirect_stdout(io.StringIO()) as out:
        status = main(["evaluate", "--json", *map(str, arguments)])
    return status, json.loads(out.getvalue())


@pytest.fixture(scope="module")
def compared(tmp_path_factory, look_ahead_model_path):
    """The folder of a report on the default model and one that passes everything, and the JSON."""
    folder = tmp_path_factory.mktemp("report")
    clean, noisy = folder / "clean", folder / "noisy"
    for side in (clean, noisy):
        side.mkdir()
        (side / "junk.wav").write_text("junk")
    for seed, (name, gain) in enumerate(FILES.items()):
        speech = signals.speech(2, 16_000, seed)
        soundfile.write(clean / f"{name}.wav", speech, 16_000)
        soundfile.write(noisy / f"{name}.wav", speech + gain * signals.noise(2, 16_000), 16_000)
    options = ["--model", "default", look_ahead_model_path, "--report", folder / "report.html"]
    status, scores = evaluate("--clean", clean, "--noisy", noisy, *options)
    assert status == 1
    return folder, scores


@pytest.fixture
def report(page, compared):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((compared[0] / "report.html").as_uri())
    yield page
    assert [url for url in requests if not url.startswith("data:")] == [page.url]


def sound(player):
    encoded = player.get_attribute("src").partition(",")[2]
    return soundfile.read(io.BytesIO(base64.b64decode(encoded)))


def test_the_tables_give_paired_intervals(report, compared):
    ours, idle = ([file["after"]["pesq"] for file in own["files"]] for own in compared[1])
    low, high = scipy.stats.ttest_rel(idle, ours).confidence_interval()
    lead = f"{(low + high) / 2:+.2f} ± {(high - low) / 2:.2f}worse".replace("-", "\N{MINUS SIGN}")
    expect(report.locator("#leads td").first).to_have_text(lead)
    expect(report.locator("#changes td").first).to_have_class("better")
    expect(report.locator("#means td").nth(4)).to_contain_text(f"{np.mean(ours):.2f} ±")
    expect(report.get_by_role("listitem")).to_contain_text("junk.wav")


def test_the_worst_files_are_shown_under_their_own_names(report, compared):
    files = compared[1][0]["files"]
    lowest = sorted(files, key=lambda file: file["after"]["pesq"])[:3]
    least = sorted(files, key=lambda file: file["after"]["pesq"] - file["before"]["pesq"])[:2]
    for reason, expected in [("Low score", lowest), ("Little gain", least)]:
        shown = report.locator("article", has_text=f"{reason}: default").locator("h3")
        assert set(shown.all_inner_texts()) == {file["name"] for file in expected}
    assert "<img src=x> & é" in report.locator("article h3").all_inner_texts()
    assert report.evaluate("[...document.images].every(image => image.naturalWidth > 500)")


def test_the_players_hold_the_input_the_output_and_the_clean_speech_at_one_gain(report, compared):
    article = report.locator("article").first
    name = f"{article.locator('h3').inner_text()}.wav"
    noisy, clean = (soundfile.read(compared[0] / side / name)[0] for side in ("noisy", "clean"))
    outputs = [voxsieve.denoise(noisy, 16_000, model=own["model"]) for own in compared[1]]
    expected = np.concatenate([noisy, *outputs, clean])
    held = np.concatenate([sound(player)[0] for player in article.locator("audio").all()])
    assert signals.snr_db(expected, held * expected.std() / held.std()) > 60


def test_a_track_takes_over_from_another_at_the_same_moment(report):
    first, second = report.locator("audio").all()[:2]
    first.evaluate("audio => { audio.playbackRate = 0.1 }")
    report.locator(".picture").first.click()  # In the middle of two seconds.
    expect(report.locator("figure").first).to_have_class("playing")
    assert second.evaluate("audio => audio.play().then(() => audio.currentTime)") >= 0.95
    assert first.evaluate("audio => audio.paused")


def test_a_long_noisy_file_is_shown_where_the_model_changes_it_most(page, tmp_path):
    audio = np.resize(signals.speech(2, 96_000), 14 * 96_000)
    audio[-96_000:] += 5 * signals.noise(1, 96_000)
    soundfile.write(tmp_path / "call.wav", audio, 96_000, "FLOAT")
    status, scores = evaluate("--noisy", tmp_path / "call.wav", "--report", tmp_path / "a.html")
    assert status == 0
    page.goto((tmp_path / "a.html").as_uri())
    expect(page.locator("#means td").nth(3)).to_have_text(f"{scores['after']['overall']:.2f}")
    expect(page.locator("article")).to_contain_text("10.0 s, from 0:04")
    samples, sample_rate = sound(page.locator("audio").last)
    assert (len(samples), sample_rate) == (480_000, 48_000)
