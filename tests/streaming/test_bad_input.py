import json

import numpy as np
import pytest
import signals
from graphs import write_endless_model, write_model, write_model_in_two_files

import voxsieve
from voxsieve.streaming import classifier
from voxsieve.streaming.spec import Spec

BAD_CHUNKS = [
    ([0.0] * 160, "NumPy array, not list"),
    (bytes(320), "NumPy array, not bytes"),
    (np.zeros(160, np.int32), "dtype int16, or float.*not int32"),
    (np.zeros(160, np.complex64), "not complex64"),
    (np.zeros((2, 160), np.float32), "transpose"),
    (np.zeros((160, 0), np.float32), "shape"),
    (np.zeros((160, 1, 1), np.float32), "shape"),
    (np.array(0.5), "shape"),
    (np.array([0, np.nan] * 80, np.float32), "NaN"),
    (np.array([0, -np.inf] * 80), "infinity"),
    (np.full(160, 12345.0), "wrong scale.*12345"),
    (np.full(160, 1e30), "wrong scale"),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("chunk", "cause"), BAD_CHUNKS)
def test_a_refused_chunk_names_its_cause_and_moves_no_stream(model, chunk, cause):
    audio = signals.noisy(0.3, 16_000)
    streams = [model.stream(16_000), model.stream(16_000)]
    starts = voxsieve.process_many(streams, [audio[:999]] * 2)
    with pytest.raises(ValueError, match=cause):
        voxsieve.denoise(chunk, 16_000)
    with pytest.raises(ValueError, match=cause):
        streams[0].process(chunk)
    with pytest.raises(ValueError, match=cause):
        voxsieve.process_many(streams, [audio[:500], chunk])
    expected = model.stream(16_000).process(audio)
    for stream, start in zip(streams, starts, strict=True):
        np.testing.assert_array_equal(
            np.concatenate([start, stream.process(audio[999:])]), expected
        )


def test_a_stream_keeps_its_channel_count(model):
    stream = model.stream(16_000)
    stream.process(np.zeros((10, 2)))
    with pytest.raises(ValueError, match="has 2 channel"):
        stream.process(np.zeros(10))


def test_process_many_needs_one_chunk_for_each_stream(model):
    stream, chunk = model.stream(16_000), np.zeros(160)
    assert voxsieve.process_many([], []) == []
    with pytest.raises(ValueError, match="1 streams but 2 chunks"):
        voxsieve.process_many([stream], [chunk, chunk])
    with pytest.raises(ValueError, match="twice"):
        voxsieve.process_many([stream, stream], [chunk, chunk])


@pytest.mark.parametrize("rate", [0, 16, 7_999, 192_001, 16_000.5, np.nan, np.inf, "16000", None])
def test_a_wrong_rate_is_named(model, rate):
    with pytest.raises(ValueError, match="sample rate must be"):
        model.stream(rate)


@pytest.mark.parametrize("rate", [16_000.0, np.int64(16_000)])
def test_a_whole_rate_may_be_any_kind_of_number(model, rate):
    assert model.stream(rate).hop_samples == 160


@pytest.mark.parametrize("decibels", [-1, np.nan, "20", True])
def test_a_wrong_limit_is_named(model, decibels):
    with pytest.raises(ValueError, match="max_reduction_db must be"):
        model.stream(16_000, max_reduction_db=decibels)


def described(**changes):
    fields = json.loads(Spec("test", "stft", "levels", 16_000, 160, 320).to_json())
    return {"voxsieve": json.dumps(fields | changes)}


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        ({}, "not a voxsieve model"),
        (described(format=2, unknown=1), "format is version 2.*Upgrade"),
        (described(features="pitch"), "no features named 'pitch'"),
        (described(window_samples=10**9), "window_samples is 1000000000"),
        (described(window_samples=640), "graph does not run"),
        (described(max_reduction_db=-3), "max_reduction_db"),
        (described(max_reduction_db=10**400), "damaged"),
        (described(format=0.5), "damaged"),
        (described(features="auditory:mfcc", window_samples=126, hop_samples=21), "gammatone"),
        ({"voxsieve": "9" * 5000}, "damaged"),
        ({"voxsieve": "[" * 100_000}, "damaged"),
        ({"voxsieve": "{"}, "damaged"),
        ({"voxsieve": "[]"}, "damaged"),
        ({"voxsieve": '{"format": 1}'}, "damaged"),
    ],
)
def test_a_model_that_does_not_fit_is_named(tmp_path, metadata, cause):
    with pytest.raises(ValueError, match=f"odd.onnx.*{cause}"):
        voxsieve.load(write_model(tmp_path / "odd.onnx", metadata=metadata))


def test_a_model_may_read_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="weights in another file"):
        voxsieve.load(write_model_in_two_files(tmp_path / "odd.onnx"))


def test_a_graph_that_never_ends_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(classifier, "TRIAL_SECONDS", 0.05)
    with pytest.raises(ValueError, match=r"takes over 0\.05 s"):
        voxsieve.load(write_endless_model(tmp_path / "odd.onnx"))


def test_a_stream_of_hundreds_of_megabytes_is_refused(tmp_path):
    sizes = {"hop_samples": 4096, "window_samples": 16_384, "look_ahead_frames": 256}
    model = voxsieve.load(write_model(tmp_path / "odd.onnx", **sizes))
    with pytest.raises(ValueError, match=r"would hold 25\d MB"):
        model.stream(192_000)


def test_a_file_that_is_no_model_is_named(tmp_path):
    path = tmp_path / "model.onnx"
    with pytest.raises(ValueError, match=r"no model file .*bundled models are: default"):
        voxsieve.load(path)
    whole = write_model(path).read_bytes()
    for content, cause in [(b"", "empty"), (b"text", "cannot load"), (whole[:99], "cannot load")]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=cause):
            voxsieve.load(path)
