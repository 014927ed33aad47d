"""`voxsieve train forest`, from two folders to a model that separates them."""

import numpy as np
import pytest
import scipy.signal
import signals
import soundfile
import soxr

import voxsieve
from voxsieve.cli import main
from voxsieve.models.forest import run
from voxsieve.models.forest.forecast import forecast
from voxsieve.models.forest.settings import Settings

LOW, HIGH = 3, 4  # The seeds of two synthesized voices, near 115 and 185 Hz.
SMALL = {
    "bands": 3, "trees": 4, "samples": 3000, "later_samples": 3000, "network_steps": 40,
    "mixture_minutes": 0.5,
}  # fmt: skip
TINY = {"bands": 2, "trees": 2, "samples": 500, "later_samples": 500, "mixture_minutes": 0.1}


@pytest.fixture(scope="module")
def voices():
    return [signals.speech(24, 16_000, seed) for seed in (LOW, HIGH)]


@pytest.fixture(scope="module")
def audio(tmp_path_factory, voices):
    """The first 20 s of each voice, in mixed rates and formats, among stray files."""
    root = tmp_path_factory.mktemp("audio")
    for folder, voice in zip(("low", "high"), voices, strict=True):
        (root / folder).mkdir()
        soundfile.write(root / folder / "a.flac", voice[:160_000], 16_000)
        faster = soxr.resample(voice[160_000:320_000], 16_000, 22_050)
        soundfile.write(root / folder / "b.wav", faster, 22_050)
        soundfile.write(root / folder / "silent.wav", np.zeros(800), 8_000)
        (root / folder / "a.txt").write_text("A transcript.")
    return root


@pytest.fixture(scope="module")
def unheard(voices):
    return [voice[320_000:] for voice in voices]


@pytest.fixture(scope="module")
def trained(audio):
    assert train(audio, audio / "small.onnx", **SMALL) == 0
    return voxsieve.load(audio / "small.onnx")


def train(audio, output, *flags, speech="low", noise="high", **settings):
    options = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    paths = ["--speech", audio / speech, "--noise", audio / noise, "-o", output]
    return main(["train", "forest", *map(str, paths), *flags, *options])


def probabilities(model, samples):
    stream, seen = model.stream(16_000), []
    for chunk in samples[:32_000].reshape(-1, 1000):
        stream.process(chunk)
        seen.append(stream.speech_probability)
    return np.array(seen)


@pytest.mark.parametrize("sample_rate", [8_000, 16_000, 44_100])
def test_both_voices_come_out_at_any_rate(trained, unheard, sample_rate):
    low, high = (soxr.resample(voice, 16_000, sample_rate) for voice in unheard)
    speech, rest = voxsieve.separate(low + high, sample_rate, model=trained)
    assert min(signals.snr_db(low, speech), signals.snr_db(high, rest)) > 7


def test_the_output_follows_the_level_of_the_input(trained, unheard):
    mixture = sum(unheard)[:16_000]
    loud, quiet = (voxsieve.denoise(mixture * g, 16_000, model=trained) for g in (1, 2**-14))
    np.testing.assert_array_equal(quiet * 2**14, loud)


@pytest.mark.parametrize("leader", [0, 1])
def test_a_talker_who_leads_by_10_db_comes_out_cleaner(trained, unheard, leader):
    near, far = (voice / voice.std() / 30 for voice in (unheard[leader], unheard[1 - leader]))
    outputs = voxsieve.separate(near + far * 10**-0.5, 16_000, model=trained)
    assert signals.snr_db(near, outputs[leader]) > 13


def test_voices_on_a_telephone_are_separated(trained, unheard):
    line = scipy.signal.butter(6, [300, 3400], "bandpass", fs=16_000, output="sos")
    low, high = scipy.signal.sosfilt(line, unheard)
    speech, rest = voxsieve.separate(low + high, 16_000, model=trained)
    assert signals.snr_db(low, speech) + signals.snr_db(high, rest) > 2 * 6


def test_the_speech_probability_tells_who_is_talking(trained, unheard):
    low, high = (probabilities(trained, voice).mean() for voice in unheard)
    assert high < 0.1 < 0.4 < low <= 1


@pytest.mark.parametrize("pole", [0, 0.9, 0.99])
def test_room_tone_is_not_speech(trained, pole):
    hiss = np.random.default_rng(0).normal(0, 1e-4, 32_000)
    seen = probabilities(trained, scipy.signal.lfilter([1], [1, -pole], hiss))
    assert seen[8:].max() < 0.5  # In the first half second, its onset is not steady.


def test_chunks_and_other_streams_change_nothing(trained, unheard):
    mixtures = [sum(unheard)[:9600], unheard[0][:9600], unheard[1][:9600]]
    streams = [trained.stream(16_000) for _ in mixtures]
    steps = zip(*(own.reshape(-1, 160) for own in mixtures), strict=True)
    outputs = np.hstack([voxsieve.process_many(streams, chunks) for chunks in steps])
    for stream, output, mixture in zip(streams, outputs, mixtures, strict=True):
        live = np.concatenate([output, stream.flush()])[stream.delay_samples :]
        np.testing.assert_array_equal(live, voxsieve.denoise(mixture, 16_000, model=trained))


def test_the_default_is_under_100_ms_late_with_no_limit_on_reduction(trained):
    stream = trained.stream(16_000)
    assert (stream.delay_samples, stream.max_reduction_db) == (1535, np.inf)


def test_a_stream_holds_under_200_kb(trained):
    assert 4 * trained.engine_for(48_000).state_size < 200_000


def test_the_forecast_is_near_the_size_of_the_file(trained):
    assert 0.6 < len(trained.graph) / forecast(Settings(**SMALL)).file_bytes < 1.4


def test_the_papers_method_gives_a_binary_mask_and_separates(audio, tmp_path, unheard, capsys):
    sizes = {**TINY, "samples": 2000, "later_samples": 1000, "bands": 6, "trees": 3}
    assert train(audio, tmp_path / "paper.onnx", "--paper", **sizes) == 0
    said = capsys.readouterr().err
    assert said.index("Training takes about") < said.index("layer 1") < said.index("layer 2")
    model = voxsieve.load(tmp_path / "paper.onnx")
    assert model.stream(16_000).delay_samples == 1023 + 8 * 256
    assert signals.snr_db(unheard[0], voxsieve.denoise(sum(unheard), 16_000, model=model)) > 3
    engine = model.engine_for(16_000)
    state = engine.split(np.zeros((1, engine.state_size), np.float32))
    _, mask = engine.classify(sum(unheard)[:12_800].reshape(-1, 1, 256), state)
    assert set(mask.ravel()) == {0, 1}


@pytest.mark.parametrize(("layers", "look_ahead"), [(1, 0), (3, 1)])
def test_layers_and_look_ahead_are_settings(audio, tmp_path, unheard, layers, look_ahead):
    settings = {"layers": layers, "look_ahead": look_ahead, "level_seconds": "inf", **TINY}
    assert train(audio, tmp_path / "m.onnx", templates=30, **settings) == 0
    model = voxsieve.load(tmp_path / "m.onnx")
    assert model.stream(16_000).delay_samples == 1023 + look_ahead * 256
    assert signals.snr_db(unheard[0], voxsieve.denoise(sum(unheard), 16_000, model=model)) > 5


def test_a_band_that_one_source_never_reaches_trains_to_a_constant(tmp_path):
    time = np.arange(96_000) / 16_000
    hum, whine = (0.2 * np.sin(2 * np.pi * hz * time, dtype=np.float32) for hz in (100, 5000))
    soundfile.write(tmp_path / "hum.wav", hum, 16_000, "FLOAT")
    soundfile.write(tmp_path / "whine.wav", whine, 16_000, "FLOAT")
    sources = {"speech": "hum.wav", "noise": "whine.wav"}
    assert train(tmp_path, tmp_path / "m.onnx", layers=1, templates=30, **sources, **TINY) == 0
    speech = voxsieve.denoise((hum + whine)[:16_000], 16_000, model=tmp_path / "m.onnx")
    assert signals.snr_db(hum[:16_000], speech) > 20


def test_a_seed_gives_the_same_file_with_any_number_of_threads(audio, tmp_path):
    for threads in (1, 2):
        output = tmp_path / f"{threads}.onnx"
        assert train(audio, output, layers=1, network_steps=2, threads=threads, **TINY) == 0
    assert (tmp_path / "1.onnx").read_bytes() == (tmp_path / "2.onnx").read_bytes()


@pytest.mark.parametrize(
    ("flags", "settings", "cause"),
    [
        (["--paper"], {}, "an ONNX file holds 2"),
        ([], {"noise": "low"}, "both as speech and as noise"),
        ([], {"noise": "high/silent.wav"}, "too little noise"),
        ([], {"speech": "absent"}, "does not exist"),
        ([], {"layers": 0}, "--layers must be from 1 to 8"),
        ([], {"templates": 9, "network_steps": 9}, "one guide"),
        ([], {"bands": 514}, "--bands must be from 1 to 513"),
        ([], {"mixture_minutes": "nan"}, "--mixture-minutes must be"),
        ([], {"level_seconds": 0}, "--level-seconds must be"),
        ([], {"seed": -1}, "--seed 0 or more"),
    ],
)
def test_bad_input_is_refused_before_training(audio, tmp_path, capsys, flags, settings, cause):
    assert train(audio, tmp_path / "m.onnx", *flags, **settings) != 0
    said = capsys.readouterr().err
    assert cause in said
    assert "Training takes" not in said
    assert not list(tmp_path.iterdir())


def test_an_interrupted_run_leaves_the_old_model(audio, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    output = tmp_path / "m.onnx"
    output.write_bytes(b"old")
    monkeypatch.setattr(run, "_held_out_snr_db", interrupt)
    assert train(audio, output, "--overwrite", layers=1, templates=0, **TINY) == 130
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
