"""Each job trains on one pair, and returns the scores of the methods that come of it."""

import functools
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import scipy.signal
import soxr
import sparse_coding
from measures import measure, snr_db
from trials import CONDITIONS, masked, spectrogram

import voxsieve
from voxsieve.models.corpus import SAMPLE_RATE
from voxsieve.models.forest.layers import Layer, export
from voxsieve.models.forest.scenes import join
from voxsieve.models.forest.settings import PAPER, Settings
from voxsieve.models.forest.trainer import Trainer
from voxsieve.models.forest.views import MASK_STEPS
from voxsieve.models.material import read_material
from voxsieve.models.runs import make_progress
from voxsieve.streaming.model import Model

CHUNK_SAMPLES = 160
RECURRENT_MINUTES = 0.5
TEMPLATES = Settings(network_steps=0, templates=3000, trees=16, leaf_samples=12)
# The paper's choices are compared where the forests do the work, on a model that trains quickly.
SMALL = replace(
    TEMPLATES, trees=8, samples=15_000, later_samples=15_000, templates=2000, mixture_minutes=3
)
VARIANTS = {
    "default": Settings(),
    "short": Settings(network_steps=900),
    "templates": TEMPLATES,
    "small": SMALL,
    "look-ahead-0": replace(SMALL, look_ahead=0),
    "look-ahead-8": replace(SMALL, look_ahead=8),
    "level-whole": replace(SMALL, level_seconds=np.inf),
    "sources-levelled": replace(SMALL, sources="levelled"),
    "no-templates": replace(SMALL, templates=0),
    "paper-labels": replace(SMALL, labels="binary", sampling="uniform"),
    "layers-3": replace(SMALL, layers=3),
    "paper-small": replace(PAPER, bands=32, trees=8, samples=3000, later_samples=1400),
    "large": replace(TEMPLATES, layers=3, trees=10, templates=6000, mixture_minutes=12),
}


class Uncorrected(Layer):
    """A layer that passes on its network's guess, to show what the forests add."""

    def wire_votes(self, graph, sheet):
        columns = self.layout.columns(slice(None))[self.layout.voters, self.layout.start]
        return graph.node("Div", graph.pick(sheet, columns), graph.floats(MASK_STEPS))


def forests(name, trial):
    settings = VARIANTS[name]
    layers, cost = _grow(trial, settings)
    model_file = export(layers, settings, {})
    (trial.work / f"{trial.name}.onnx").write_bytes(model_file)
    began = time.process_time()
    model = Model(model_file)
    cost |= {"megabytes": len(model_file) / 1e6, "load_seconds": time.process_time() - began}

    def live(mixture):
        stream = model.stream(SAMPLE_RATE)
        stream.process(mixture[:SAMPLE_RATE])  # Loads the compiled loops.
        stream.reset()
        began = time.process_time()
        chunks = [stream.process(chunk) for chunk in mixture.reshape(-1, CHUNK_SAMPLES)]
        cost["core_share"] = (time.process_time() - began) * SAMPLE_RATE / len(mixture)
        return np.concatenate([*chunks, stream.flush()])[stream.delay_samples :]

    binary = Model(export(layers, replace(settings, mask="binary"), {}))
    first_layer = Model(export(layers[:1], settings, {}))
    scores = _score(trial, forests_binary=_offline(binary))
    scores |= _score(trial, ["plain"], forests=live, layer_1=_offline(first_layer))
    if settings.network_steps:
        bare = [*layers[:-1], Uncorrected(layers[-1].layout, layers[-1].guide, [])]
        scores |= _score(trial, ["plain"], guide=_offline(Model(export(bare, settings, {}))))
    scores["forests"] |= _score(trial, ["levelled"], forests=_offline(model))["forests"]
    return {**scores, "cost": cost}


def variant(name, trial):
    settings = VARIANTS[name]
    layers, cost = _grow(trial, settings)
    model = Model(export(layers, settings, {}))
    (trial.work / f"{trial.name}-{name}.onnx").write_bytes(model.graph)
    scores = {"delay_ms": model.delay_ms, "megabytes": len(model.graph) / 1e6, **cost}
    for condition in CONDITIONS:
        sources = trial.test_sources(condition)
        scores[condition] = snr_db(sources, _offline(model)(sum(sources)))
    return {name: scores}


def conditions(trial):
    """The SNR of the model that `forests` saved, away from 0 dB mixtures at 16 kHz."""
    model = voxsieve.load(trial.work / f"{trial.name}.onnx")
    first, second = trial.test_sources("plain")
    separate = _offline(model)
    scores = {}
    for rate in (8_000, 48_000):
        sources = [soxr.resample(source, SAMPLE_RATE, rate) for source in (first, second)]
        scores[f"{rate} Hz"] = snr_db(sources, voxsieve.denoise(sum(sources), rate, model=model))
    line = scipy.signal.butter(6, [300, 3400], "bandpass", fs=SAMPLE_RATE, output="sos")
    sources = scipy.signal.sosfilt(line, [first, second]).astype(np.float32)
    scores["telephone"] = snr_db(sources, separate(sum(sources)))
    jumps = np.where(np.arange(len(first)) // (5 * SAMPLE_RATE) % 2, 0.03, 1).astype(np.float32)
    scores["30 dB jumps"] = snr_db([first, second], separate((first + second) * jumps) / jumps)
    for lead_db in (10, 20):  # Of the leader alone, whose SNR in the input is its lead.
        gain = 10 ** (-lead_db / 20)
        scores[f"first leads by {lead_db} dB"] = snr_db([first], separate(first + gain * second))
        mixture = second + gain * first
        scores[f"second leads by {lead_db} dB"] = snr_db([second], mixture - separate(mixture))
    scores["first alone"] = snr_db([first], separate(first))
    scores["second alone"] = snr_db([second], second - separate(second))
    return {"conditions": scores}


def references(trial):
    sources = trial.test_sources("plain")
    ideal = abs(spectrogram(sources[0])) >= abs(spectrogram(sources[1]))
    return _score(
        trial, ["plain"], mixture=lambda mix: mix / 2, ideal=lambda mix: masked(mix, ideal)
    )


def sparse(trial):
    dictionaries = [_dictionary(trial._replace(first=own, second="")) for own in trial[2:]]
    mask = functools.partial(sparse_coding.soft_mask, dictionaries)
    return _score(
        trial,
        sparse=lambda mix: masked(mix, mask(mix)),
        sparse_binary=lambda mix: masked(mix, mask(mix) > 0.5),
    )


def deep(trial):
    import deep_rnn  # torch takes seconds to load.

    network = deep_rnn.learn(*map(trial.training_audio, trial[2:]))
    return _score(trial, deep_rnn=lambda mix: masked(mix, deep_rnn.soft_mask(network, mix)))


def recurrent(trial):
    """The bundled network, fine-tuned: a short run from scratch does not get started."""
    start = trial.work / "default.onnx"  # Kept, so that a resumed study has one starting point.
    if not start.exists():
        start.write_bytes(voxsieve.load("default").graph)
    path = trial.work / f"{trial.name}-recurrent.onnx"
    speech, noise = map(trial.training_path, trial[2:])
    options = ["--speech", speech, "--noise", noise, "-o", path, "--minutes", RECURRENT_MINUTES]
    options += ["--from", start, "--no-rehearsal"]
    command = [sys.executable, "-m", "voxsieve", "train", "recurrent", "--overwrite"]
    subprocess.run([*command, *map(str, options)], check=True)
    return _score(trial, recurrent=_offline(voxsieve.load(path)))


def _grow(trial, settings):
    """As `voxsieve train forest` does, but keeping the layers."""
    began = time.process_time()
    speech, noise = ([trial.training_path(source)] for source in trial[2:])
    material = read_material(speech, noise, [], [], make_progress(), noise_may_talk=True)
    sources = join(material.speech, settings), join(material.noise, settings)
    layers = Trainer(*sources, settings).train()
    return layers, {"training_seconds": time.process_time() - began}


@functools.cache
def _dictionary(trial):
    return sparse_coding.learn(trial.training_audio(trial.first))


def _offline(model):
    return lambda mix: voxsieve.denoise(mix, SAMPLE_RATE, model=model, max_reduction_db=np.inf)


def _score(trial, conditions=CONDITIONS, **methods):
    tests = {condition: trial.test_sources(condition) for condition in conditions}
    return {
        name: {own: measure(trial, sources, method(sum(sources))) for own, sources in tests.items()}
        for name, method in methods.items()
    }
