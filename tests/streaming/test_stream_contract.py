"""What every model promises through every stream. A new family joins the `any_model` fixture."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import signals
from graphs import FORMATS
from hypothesis import given, settings
from hypothesis import strategies as st

import voxsieve

RATES = [8_000, 11_025, 16_000, 22_050, 24_000, 32_000, 35_467, 44_100, 48_000, 96_000, 192_000]
seeded = settings(max_examples=25, derandomize=True, deadline=None)
seeds = st.integers(0, 2**32 - 1)


@pytest.fixture(scope="module", params=["default", "large", "look-ahead", "svm", "forest"])
def any_model(request, look_ahead_model_path):
    files = {"look-ahead": look_ahead_model_path, "forest": FORMATS / "forest-1.onnx"}
    return voxsieve.load(files.get(request.param, request.param))


def recording(random, sample_rate, channels=None, dtype=np.float32, seconds=0.4):
    """Noise in bursts, which is quick to make and keeps the mask moving."""
    length = int(seconds * sample_rate)
    swell = np.sin(np.arange(length) * random.uniform(10, 40) / sample_rate) ** 4
    audio = random.normal(0, 0.1, (channels or 1, length)) * (swell + 0.02)
    audio = audio.T if channels else audio[0]
    return (audio * 32768).astype(dtype) if dtype == np.int16 else audio.astype(dtype)


def cut(audio, random, longest):
    ends = np.cumsum(random.integers(0, longest + 1, 4 * len(audio) // longest + 4))
    return np.split(audio, ends[ends < len(audio)])


def streamed(stream, chunks):
    outputs = [stream.process(chunk) for chunk in chunks]
    assert [(out.shape, out.dtype) for out in outputs] == [(c.shape, c.dtype) for c in chunks]
    tail = stream.flush()
    assert len(tail) == stream.delay_samples
    return np.concatenate([*outputs, tail])[stream.delay_samples :]


@seeded
@given(
    seed=seeds,
    sample_rate=st.sampled_from(RATES),
    longest=st.sampled_from([40, 400, 9000]),
    channels=st.sampled_from([None, 1, 3]),
    dtype=st.sampled_from([np.int16, np.float32, np.float64]),
)
def test_output_does_not_depend_on_chunk_sizes(
    any_model, seed, sample_rate, longest, channels, dtype
):
    random = np.random.default_rng(seed)
    audio = recording(random, sample_rate, channels, dtype)
    result = streamed(any_model.stream(sample_rate), cut(audio, random, longest))
    np.testing.assert_array_equal(result, voxsieve.denoise(audio, sample_rate, model=any_model))


@seeded
@given(seed=seeds, count=st.integers(2, 12))
def test_output_does_not_depend_on_the_other_streams(any_model, seed, count):
    random = np.random.default_rng(seed)
    cases = []
    for _ in range(count):
        rate, limit = int(random.choice([16_000, 16_000, 48_000])), random.choice([6, 40])
        layout = [(None, np.float32), (None, np.float32), (2, np.int16)][random.integers(3)]
        audio = recording(random, rate, *layout, seconds=0.2)
        stream = any_model.stream(rate, max_reduction_db=limit)
        cases.append((stream, audio, rate, limit, cut(audio, random, rate // 40), []))
    while active := [case for case in cases if case[4]]:
        outputs = voxsieve.process_many([c[0] for c in active], [c[4].pop(0) for c in active])
        for case, output in zip(active, outputs, strict=True):
            case[5].append(output)
    for stream, audio, rate, limit, _, outputs in cases:
        together = np.concatenate([*outputs, stream.flush()])[stream.delay_samples :]
        alone = voxsieve.denoise(audio, rate, model=any_model, max_reduction_db=limit)
        np.testing.assert_array_equal(together, alone)


def test_more_streams_than_one_step_holds(any_model):
    audio = recording(np.random.default_rng(0), 16_000, 300, seconds=0.15).T
    streams = [any_model.stream(16_000) for _ in audio]
    outputs = voxsieve.process_many(streams, audio)
    for index in (0, 127, 128, 299):
        np.testing.assert_array_equal(
            outputs[index], any_model.stream(16_000).process(audio[index])
        )


@seeded
@given(seed=seeds, sample_rate=st.sampled_from(RATES))
def test_output_does_not_depend_on_samples_beyond_the_delay(any_model, seed, sample_rate):
    random = np.random.default_rng(seed)
    audio, delay = recording(random, sample_rate), any_model.stream(sample_rate).delay_samples
    change = int(random.integers(delay + 1, len(audio)))
    other = np.concatenate([audio[:change], random.uniform(-1, 1, 999).astype(np.float32)])
    first, second = (voxsieve.denoise(a, sample_rate, model=any_model) for a in (audio, other))
    np.testing.assert_array_equal(first[: change - delay], second[: change - delay])


@pytest.mark.parametrize("sample_rate", RATES)
@pytest.mark.parametrize("whole_frames", [False, True])
def test_delay_samples_is_exact(any_model, sample_rate, whole_frames):
    stream = any_model.stream(sample_rate, whole_frames=whole_frames)
    audio = signals.speech(0.5, sample_rate)
    audio = audio[: len(audio) - len(audio) % stream.hop_samples]
    out = np.concatenate([stream.process(audio), stream.flush()])
    size = 2 * len(out)
    correlation = np.fft.irfft(np.fft.rfft(out, size) * np.fft.rfft(audio, size).conj())
    # Unequal gains turn a gammatone bank's phase by microseconds. Its mask of ones is exact.
    slack = sample_rate // 100_000 if any_model.spec.filterbank == "gammatone" else 0
    assert abs(correlation.argmax() - stream.delay_samples) <= slack


@pytest.mark.parametrize("sample_rate", [8_000, 22_050, 48_000])
def test_whole_frames_give_the_same_audio_sooner(any_model, sample_rate):
    stream = any_model.stream(sample_rate, whole_frames=True)
    hop = stream.hop_samples
    assert stream.delay_samples == any_model.stream(sample_rate).delay_samples - (hop - 1)
    audio = recording(np.random.default_rng(1), sample_rate)[: 20 * hop]
    with pytest.raises(ValueError, match=f"multiple of {hop}"):
        stream.process(audio[: hop + 1])
    result = streamed(stream, np.split(audio, [hop, hop, 4 * hop]))
    np.testing.assert_array_equal(result, voxsieve.denoise(audio, sample_rate, model=any_model))


@pytest.mark.parametrize("sample_rate", RATES)
@pytest.mark.parametrize("dtype", [np.int16, np.float32, np.float64])
def test_with_no_reduction_the_output_is_the_input(any_model, sample_rate, dtype):
    random = np.random.default_rng(2)
    audio = recording(random, sample_rate, 2, dtype)
    whole = voxsieve.denoise(audio, sample_rate, model=any_model, max_reduction_db=0)
    np.testing.assert_array_equal(whole, audio)
    live = streamed(any_model.stream(sample_rate, max_reduction_db=0), cut(audio, random, 999))
    np.testing.assert_array_equal(live, audio.astype(np.float32))


@seeded
@given(seed=seeds, gain=st.sampled_from([1, 100]))
def test_speech_plus_rest_is_the_input_even_at_full_scale(any_model, seed, gain):
    floats = recording(np.random.default_rng(seed), 16_000) * gain
    integers = np.clip(floats * 32768, -32768, 32767).astype(np.int16)
    speech, rest = voxsieve.separate(integers, 16_000, model=any_model, max_reduction_db=np.inf)
    np.testing.assert_array_equal(speech.astype(int) + rest.astype(int), integers)
    speech, rest = voxsieve.separate(floats.clip(-1, 1), 16_000, model=any_model)
    np.testing.assert_allclose(speech + rest, floats.clip(-1, 1), atol=1e-6)


@pytest.mark.parametrize("sample_rate", [8_000, 16_000, 48_000])
def test_digital_silence_comes_out_as_zeros(any_model, sample_rate):
    sound, silence = signals.noisy(0.5, sample_rate) + 0.1, np.zeros(sample_rate, np.float32)
    out = voxsieve.denoise(
        np.concatenate([silence, sound, silence, sound]), sample_rate, model=any_model
    )
    edge = any_model.stream(sample_rate).delay_samples
    assert not out[: sample_rate - edge].any()
    assert not out[sample_rate + len(sound) + edge : -len(sound) - edge].any()
    assert out[-len(sound) :].std() > 0.3 * sound.std()


def test_each_channel_is_its_own_stream(any_model):
    audio = recording(np.random.default_rng(3), 44_100, 2)
    both = voxsieve.denoise(audio, 44_100, model=any_model)
    for channel in range(2):
        alone = voxsieve.denoise(audio[:, channel], 44_100, model=any_model)
        np.testing.assert_array_equal(both[:, channel], alone)


@pytest.mark.parametrize("finish", ["flush", "reset"])
def test_a_finished_stream_is_as_new(any_model, finish):
    stream, audio = any_model.stream(16_000), signals.noisy(0.3, 16_000)
    stream.process(recording(np.random.default_rng(4), 16_000, 2, np.int16)[:1234])
    getattr(stream, finish)()
    assert stream.speech_probability == 0
    expected = voxsieve.denoise(audio, 16_000, model=any_model)
    np.testing.assert_array_equal(streamed(stream, [audio]), expected)


@pytest.mark.parametrize("shape", [(0,), (0, 2), (1,), (5, 2)])
def test_the_shortest_recordings_keep_their_shape(any_model, shape):
    audio = np.full(shape, 100, np.int16)
    out = voxsieve.denoise(audio, 16_000, model=any_model)
    assert (out.shape, out.dtype) == (shape, np.int16)
    assert streamed(any_model.stream(16_000), [audio]).shape == shape


def test_the_input_is_left_alone_and_may_be_read_only(any_model):
    audio = signals.noisy(0.3, 16_000)
    frozen = np.frombuffer(audio.tobytes(), np.float32)
    out = any_model.stream(16_000).process(audio)
    np.testing.assert_array_equal(audio, frozen)
    np.testing.assert_array_equal(any_model.stream(16_000).process(frozen), out)


def test_one_model_serves_many_threads(any_model):
    recordings = [recording(np.random.default_rng(seed), 16_000) for seed in range(8)]

    def clean(audio):
        return streamed(any_model.stream(16_000), np.split(audio, 40))

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(
            list(pool.map(clean, recordings)), list(map(clean, recordings))
        )


@pytest.mark.parametrize("sample_rate", RATES)
def test_the_default_delay_is_at_most_20_ms(model, sample_rate):
    assert model.stream(sample_rate).delay_samples <= 0.020 * sample_rate


@pytest.mark.parametrize("sample_rate", [16_000, 48_000, 192_000])
def test_a_default_stream_holds_under_50_kb(model, sample_rate):
    chunk = signals.noisy(0.02, sample_rate)
    voxsieve.process_many([model.stream(sample_rate) for _ in range(2)], [chunk] * 2)
    tracemalloc.start()
    streams = [model.stream(sample_rate) for _ in range(50)]
    voxsieve.process_many(streams, [chunk] * 50)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 1_000 < held / 50 < 50_000
