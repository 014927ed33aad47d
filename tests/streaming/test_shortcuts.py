"""What spares a step its fixed costs changes none of its output."""

import sys

import numpy as np
import onnx
import pytest
import scipy.fft
from graphs import write_model

import voxsieve
from voxsieve.streaming import fourier, protobuf
from voxsieve.streaming.one_frame import for_one_frame

WINDOWS = np.random.default_rng(0).random((3, 2, 440), np.float32)


@pytest.mark.parametrize("has_kernels", [True, False])
def test_transforms_are_scipys_with_or_without_its_private_kernels(monkeypatch, has_kernels):
    if not has_kernels:
        monkeypatch.setitem(sys.modules, "scipy.fft._duccfft.pyduccfft", None)
    rfft, irfft = fourier._choose()
    spectra = scipy.fft.rfft(WINDOWS)
    np.testing.assert_array_equal(rfft(WINDOWS), spectra, strict=True)
    np.testing.assert_array_equal(irfft(spectra), scipy.fft.irfft(spectra), strict=True)


def test_a_file_means_the_same_after_parsing_and_a_cut_one_is_refused(model):
    again = protobuf.serialize(protobuf.parse(model.graph))
    assert onnx.load_from_string(again) == onnx.load_from_string(model.graph)
    with pytest.raises(LookupError):
        protobuf.parse(model.graph[:1000])


def test_one_frame_at_a_time_takes_no_scan_and_gives_the_same_bits(model):
    nodes = onnx.load_from_string(for_one_frame(model.graph)).graph.node
    assert "Scan" not in {node.op_type for node in nodes}
    engine = model.engine_for(16_000)
    classifier = engine.classifier
    assert classifier._one_frame is not classifier._session
    shape = (5, 3, engine.features.count, engine.filterbank.channels)
    features = np.random.default_rng(1).normal(size=shape).astype(np.float32)
    state = np.zeros((3, classifier.state_size), np.float32)
    whole = classifier.predict(features, state.copy())[0]
    np.testing.assert_array_equal(
        [classifier.predict(f[None], state)[0][0] for f in features], whole
    )


def test_a_scan_along_another_axis_is_left_as_it_is(tmp_path):
    path = write_model(tmp_path / "model.onnx")
    file = onnx.load(path)
    # The mask is the product of a running value along the channels, which starts at one half.
    graph = onnx.parser.parse_graph(
        """g () => () {
            half = Constant <value_float = 0.5> ()
            ones = Cast <to = 1> (kept)
            peak = ReduceMax <axes = [2], keepdims = 0> (ones)
            start = Mul (peak, half)
            end, mask = Scan <num_scan_inputs = 1, scan_input_axes = [2], scan_output_axes = [2],
                body = b (float[F, S] old, float[F, S] x) => (float[F, S] new, float[F, S] y)
                { new = Mul (old, x) y = Identity (new) }> (start, ones)
        }"""
    )
    nodes = [*file.graph.node[:2], *graph.node, *file.graph.node[3:]]
    file.graph.CopyFrom(
        onnx.helper.make_graph(
            nodes, "g", file.graph.input, file.graph.output, file.graph.initializer
        )
    )
    onnx.save(file, path)
    classifier = voxsieve.load(path).engine_for(16_000).classifier
    mask, _ = classifier.predict(np.ones((1, 3, 4, 161), np.float32), np.zeros((3, 0), np.float32))
    np.testing.assert_array_equal(mask, np.full((1, 3, 161), 0.5))
