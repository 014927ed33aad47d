import time
from contextlib import closing
from functools import partial

import numpy as np
import onnx
import pytest
import signals
import soundfile
from desktop import wait_for
from graphs import write_model
from onnx import helper, numpy_helper

import voxsieve
from voxsieve.clients.microphone import pipeline as pipelines
from voxsieve.clients.microphone.cleaner import LocalCleaner, rehearse
from voxsieve.clients.microphone.pipeline import Pipeline, Settings
from voxsieve.clients.microphone.recorder import Recorder


class Collector:
    """Stands where a playout would."""

    def __init__(self):
        self.blocks, self.flags = [], []

    def write(self, samples, is_speech, now):
        self.blocks.append(samples)
        self.flags += [is_speech] * len(samples)


def feed(pipeline, audio):
    """Pass the whole blocks of mono audio, and return what comes out."""
    collector = Collector()
    pipeline.playouts = (collector,)
    count = len(audio) // pipeline.block_samples
    for block in audio[: count * pipeline.block_samples].reshape(count, -1, 1):
        pipeline.capture(block.astype(np.float32))
    wait_for(lambda: len(collector.flags) == count * pipeline.block_samples or pipeline.error)
    return np.concatenate(collector.blocks), collector.flags


def settings_for(model, block_ms=10):
    rehearse(model, "test", 16_000, 100)
    return Settings(partial(LocalCleaner, model), "test", block_ms, 0.08)


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """These tests give all their audio at once, perhaps on a busy machine."""
    monkeypatch.setattr(pipelines, "CATCH_UP_SECONDS", 600)


@pytest.mark.parametrize(("rate", "block_ms"), [(22_050, 10), (44_100, 40)])
@pytest.mark.parametrize("looks_ahead", [False, True])
def test_the_output_is_what_denoise_gives(
    model, look_ahead_model_path, looks_ahead, rate, block_ms
):
    model = voxsieve.load(look_ahead_model_path) if looks_ahead else model
    assert_gives_what_denoise_gives(model, rate, block_ms)


def test_each_family_gives_what_denoise_gives(family_source):
    assert_gives_what_denoise_gives(voxsieve.load(family_source), 48_000, 10)


def assert_gives_what_denoise_gives(model, rate, block_ms):
    audio = signals.noisy(1, rate)
    with closing(Pipeline(settings_for(model, block_ms), rate, 1)) as pipeline:
        out, _ = feed(pipeline, audio)
        out = out[round(pipeline.delay_seconds * rate) :]
    np.testing.assert_array_equal(out, voxsieve.denoise(audio, rate, model=model)[: len(out)])


def test_speech_is_told_from_pauses(model):
    audio = signals.noise(3, 16_000)
    audio[16_000:32_000] += signals.speech(1, 16_000)
    with closing(Pipeline(settings_for(model), 16_000, 1)) as pipeline:
        _, flags = feed(pipeline, audio)
    assert np.mean(flags[20_000:32_000]) > 0.9
    assert np.mean(flags[36_000:]) < 0.1


def test_bypass_glides_to_the_input_and_back(model):
    settings = settings_for(model)
    hum = (0.3 * np.cos(2 * np.pi * 100 * np.arange(32_000) / 16_000)).astype(np.float32)
    with closing(Pipeline(settings, 16_000, 1)) as pipeline:
        parts = []
        for settings.bypass in (False, True, False):
            parts.append(feed(pipeline, hum)[0])
    np.testing.assert_allclose(parts[1][1600:], hum[1600:], atol=1e-9)
    assert parts[0][-160:].std() < 0.1 > parts[2][-160:].std()
    assert np.abs(np.diff(np.concatenate(parts)[16_000:])).max() < 1.2 * np.diff(hum).max()


def test_nonsense_from_a_driver_does_not_stop_it(model):
    audio = signals.noisy(0.5, 16_000)
    audio[[100, 900, 2000]] = np.nan, np.inf, 1e9
    with closing(Pipeline(settings_for(model), 16_000, 1)) as pipeline:
        out, _ = feed(pipeline, audio)
    assert len(out) == len(audio)
    assert np.isfinite(out).all()


@pytest.mark.parametrize(
    ("clock", "words"),
    [(time.thread_time, "the model huge is too slow"), (None, "this machine is too busy")],
)
def test_a_lasting_backlog_is_dropped_and_its_cause_named(model, monkeypatch, clock, words):
    class Slow(LocalCleaner):
        def submit(self, block, max_reduction_db):
            end = clock() + 0.06 if clock else time.sleep(0.06)
            while clock and clock() < end:
                pass

    monkeypatch.setattr(pipelines, "CATCH_UP_SECONDS", 0.3)
    monkeypatch.setattr(pipelines, "LOAD_RESPONSE_SECONDS", 0.02)
    with closing(Pipeline(Settings(partial(Slow, model), "huge", 10, 0.08), 16_000, 1)) as pipeline:
        for _ in range(3000):
            pipeline.capture(np.zeros((160, 1), np.float32))
        assert words in wait_for(lambda: pipeline.trouble)
        assert pipeline.delay_seconds < 0.05


def test_a_model_that_cannot_keep_up_is_refused_by_name(tmp_path):
    graph = onnx.load(write_model(tmp_path / "slow.onnx", hop_samples=16, window_samples=32))
    graph.graph.initializer.append(numpy_helper.from_array(np.array([700, 700]), "square"))
    del graph.graph.node[3]
    graph.graph.node.extend([
        helper.make_node("ReduceMax", ["mask"], ["any"], axes=[2], keepdims=0),
        helper.make_node("ReduceMax", ["mask"], ["one"], keepdims=0),
        helper.make_node("Expand", ["one", "square"], ["wide"]),
        helper.make_node("MatMul", ["wide", "wide"], ["wider"]),
        helper.make_node("MatMul", ["wider", "wide"], ["widest"]),
        helper.make_node("ReduceMax", ["widest"], ["waste"], keepdims=0),
        helper.make_node("Min", ["any", "waste"], ["speech_probability"]),
    ])  # fmt: skip
    onnx.save(graph, tmp_path / "slow.onnx")
    with pytest.raises(voxsieve.InputError, match=r"slow\.onnx is too slow for real time.*--model"):
        rehearse(voxsieve.load(tmp_path / "slow.onnx"), "slow.onnx", 16_000, 1)


@pytest.mark.parametrize("name", ["take.wav", "take.flac"])
def test_a_recording_keeps_its_pitch_when_the_microphone_changes_rate(tmp_path, tone, name):
    with closing(Recorder(tmp_path / name, 48_000)) as recorder:
        recorder.write(tone(500)[:48_000], 48_000)
        recorder.write(tone(500, 16_000)[:16_000], 16_000)
    audio, rate = soundfile.read(tmp_path / name)
    assert (len(audio), rate) == (96_000, 48_000)
    np.testing.assert_allclose(audio[:48_000], tone(500)[:48_000], atol=2**-15)
    assert np.abs(np.fft.rfft(audio[48_000:])).argmax() == 500


def test_a_recording_replaces_nothing_and_leaves_no_empty_file(tmp_path):
    (tmp_path / "old.wav").write_text("precious")
    (tmp_path / "link.wav").symlink_to(tmp_path / "elsewhere.wav")
    refusals = {
        "old.wav": "exists",
        "link.wav": "exists",
        "a.txt": "extension",
        "no/a.wav": "write",
    }
    for name, words in refusals.items():
        with pytest.raises(voxsieve.InputError, match=words):
            Recorder(tmp_path / name, 48_000)
    Recorder(tmp_path / "empty.flac", 48_000).close()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link.wav", "old.wav"]
    assert (tmp_path / "old.wav").read_text() == "precious"
