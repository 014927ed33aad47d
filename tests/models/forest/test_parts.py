"""The forest family's parts, each against a plain version of its formula."""

import math

import numpy as np
import pytest
import scipy.ndimage
import scipy.stats
import signals
import torch

from voxsieve.models.forest import sampling, trees, views
from voxsieve.models.forest.layout import Layout
from voxsieve.models.forest.network import MOST_FUTURE_FRAMES, wire_cue
from voxsieve.models.forest.network_fitting import MUON_ITERATIONS, Network
from voxsieve.models.forest.pitch import PITCHES_HZ, wire_pitch
from voxsieve.models.forest.projections import Projections, scrp
from voxsieve.models.forest.scenes import Scenes, level
from voxsieve.models.forest.settings import BINS, PAPER, Settings
from voxsieve.models.forest.wiring import Wiring
from voxsieve.models.muon import orthogonalize
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.spectra import LEVEL, SHAPE, Spectra
from voxsieve.streaming.stft import Stft


def spectra_of(samples):
    stft = Stft(Settings().spec, 16_000)
    frames = samples[: len(samples) // 256 * 256].reshape(-1, 1, 256).astype(np.float32)
    return stft.analyze(frames, np.zeros((1, stft.analysis_state_size), np.float32))


def features_of(units, width="62"):
    spectra = Spectra(BINS, width)
    return spectra.extract(units, np.zeros((1, spectra.state_size), np.float32))[:, 0]


@pytest.mark.parametrize("width", [0, 10, 62])
def test_levels_are_against_the_past_half_of_a_gaussian_window(width):
    units = spectra_of(signals.noisy(3, 16_000))
    power = abs(units[:, 0].astype(complex)) ** 2
    loudness = power[:, 4:224].mean(axis=1)
    ages = np.arange(3 * width // 2 or len(power))
    window = np.exp(-0.5 * (ages / (width / 2 or math.inf)) ** 2)
    mean = (np.convolve(loudness, window) / np.convolve(np.ones(len(power)), window))[: len(power)]
    expected = np.clip(120 + 20 * np.log10(power / mean[:, None]), 0, 200)
    assert abs(features_of(units, str(width))[:, LEVEL] - expected).max() < 0.501


def test_features_are_whole_numbers_whatever_the_gain():
    units = spectra_of(signals.noisy(1, 16_000))
    features = features_of(units)
    np.testing.assert_array_equal(features, features.round())
    for gain in (2.0**-20, 32):
        np.testing.assert_array_equal(features_of(units * np.float32(gain)), features)


def test_muting_leaves_no_trace_and_a_level_jump_is_forgotten():
    units = spectra_of(signals.noisy(3, 16_000))
    muted = np.insert(units, [50] * 2000, 0, axis=0)
    np.testing.assert_array_equal(features_of(muted)[2050:], features_of(units)[50:])
    jumping = np.concatenate([units[:50] * 1000, units[50:]])
    np.testing.assert_array_equal(features_of(jumping)[143:], features_of(units)[143:])


@pytest.mark.parametrize("options", ["", "-1", "4097", "1.5", "²", " 62", "9" * 5000])
def test_a_bad_width_in_a_model_file_is_refused(options):
    with pytest.raises(InputError, match="0 to 4096 frames"):
        Spectra(BINS, options)


def test_levelling_a_source_is_the_papers_equation():
    samples = signals.noisy(6, 16_000) * np.linspace(0.2, 1, 96_000, dtype=np.float32)
    # The reference is too slow at every sample, so it smooths the means of blocks.
    power = scipy.ndimage.gaussian_filter1d((samples**2).reshape(-1, 40).mean(axis=1), 200)
    expected = samples / np.sqrt(power.repeat(40))
    assert signals.snr_db(expected[24_000:-24_000], level(samples)[24_000:-24_000]) > 40


def test_scrp_gives_the_eigenvectors_of_the_papers_symmetric_matrix():
    random = np.random.default_rng(0)
    both, one = (np.cov(random.normal(size=(6, 6)) @ random.normal(size=(6, 99))) for _ in range(2))
    inverse = np.linalg.inv(one)
    expected = np.linalg.svd(both @ inverse @ inverse @ both)[0][:, :3]
    np.testing.assert_allclose(abs(scrp(both, one, 3).T @ expected), np.eye(3), atol=1e-6)


def test_scrp_finds_where_one_label_varies_least():
    axes = np.linalg.qr(np.random.default_rng(1).normal(size=(5, 5)))[0]
    both, one = (axes * variances @ axes.T for variances in ([9, 1, 1, 1, 1], [9, 1, 0.1, 1, 1]))
    assert abs(scrp(both, one, 1)[:, 0] @ axes[:, 2]) == pytest.approx(1)


@pytest.mark.parametrize("layer", [0, 1])
def test_the_graph_projects_plain_and_z_scored_windows(layer):
    random, layout = np.random.default_rng(2), Layout(Settings(), layer)
    rows = random.integers(0, 200, (400, len(layout.cells))).astype(np.float32)
    projections = Projections.fit(layout, rows, rows[:, 3] > 100)
    expected = {False: [rows[:, : layout.plain_count]], True: []}
    for (columns, z_scored), matrix in zip(layout.windows, projections.matrices, strict=True):
        values = rows[:, columns].astype(float)
        if z_scored:
            values = scipy.stats.zscore(values, axis=1) / len(columns) ** 0.5
        expected[z_scored].append(values @ matrix[columns])
    graph = Wiring()
    found = graph.probe(projections.wire(graph, "rows"), "rows")(rows)
    np.testing.assert_allclose(found, np.hstack(expected[False] + expected[True]), 1e-3, 0.05)


def test_the_papers_settings_give_nine_then_four_centred_windows_and_a_forest_for_each_bin():
    first, second = Layout(PAPER, 0), Layout(PAPER, 1)
    assert (len(first.windows), len(second.windows)) == (2 * 9, 3 * 4)
    for layout in (first, second):
        assert [layout.bins[band].tolist() for band in layout.bands] == [[i] for i in range(BINS)]
        for columns, _ in layout.windows:
            assert np.mean([layout.cells[column].age for column in columns]) == layout.late


def test_a_row_holds_the_neighbours_that_its_cells_name():
    random, layout = np.random.default_rng(3), Layout(Settings(network_steps=0), 1)
    features = random.integers(0, 200, (30, 3, BINS)).astype(np.float32)
    mask = random.integers(0, 65, (30, BINS)).astype(np.float32)
    sheet = views.probe(lambda graph, own: layout.wire_sheet(graph, own, None), layout.mask_late)
    rows = sheet(features, mask / 64)[20, layout.columns(slice(None))]
    planes = {
        "level": features[:, LEVEL],
        "mask": mask[layout.mask_late :],
        "bin": np.tile(np.arange(BINS), (30, 1)),
    }
    for column, (plane, age, offset) in enumerate(layout.cells):
        bins = np.clip(layout.bins + offset, 0, BINS - 1)
        np.testing.assert_array_equal(rows[:, column], planes[plane][20 - age, bins])


@pytest.mark.parametrize("pitch_hz", [85, 120, 210, 330])
def test_the_pitch_of_a_buzz_is_found(pitch_hz):
    time = np.arange(4096) / 16_000
    buzz = sum(np.cos(2 * np.pi * pitch_hz * k * time) / k for k in range(1, 20))
    pitch = views.probe(lambda graph, own: wire_pitch(graph, own.shape.name)[1], None)
    features = features_of(spectra_of(buzz))
    number = pitch(features, features[:, SHAPE])[-1, 0]
    assert PITCHES_HZ[int(number)] == pytest.approx(pitch_hz, rel=0.02)


@pytest.mark.parametrize("look_ahead", [2, 10])
def test_the_graph_runs_the_network_as_torch_does(look_ahead):
    torch.manual_seed(0)
    layouts = [Layout(Settings(look_ahead=look_ahead), layer) for layer in range(2)]
    network, features = Network(layouts), features_of(spectra_of(signals.noisy(1, 16_000)))
    cues = torch.from_numpy(views.probe(wire_cue, None)(features, features[:, SHAPE]))
    for layout, guide, shares in zip(
        layouts, network.guides(), network(cues[:, None]), strict=True
    ):
        guess = views.probe(lambda *own, a=guide, b=layout: a.wire(*own, b.late).guess, None)
        found = guess(features, features[:, SHAPE])[max(layout.late - MOST_FUTURE_FRAMES, 0) :]
        expected = shares.detach().numpy()[: len(found), 0, layout.voters]
        np.testing.assert_allclose(found / views.MASK_STEPS, expected, atol=0.03)


@pytest.mark.parametrize("shape", [(20, 50), (50, 20)])
def test_an_orthogonalized_update_keeps_its_directions_and_evens_their_sizes(shape):
    matrix = np.random.default_rng(0).normal(size=shape) * np.geomspace(1, 20, shape[1])
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    (update,) = orthogonalize(torch.from_numpy(matrix[None]), MUON_ITERATIONS)
    sizes = left.T @ update.numpy() @ right.T
    np.testing.assert_allclose(sizes, np.diag(sizes.diagonal()), atol=1e-9)
    np.testing.assert_allclose(sizes.diagonal(), 1, atol=0.35)


@pytest.fixture(scope="module")
def spectra():
    """The mean power in each bin of scenes of two white noises, and the first one's part of it."""
    random = np.random.default_rng(0)
    scenes = Scenes(*random.standard_normal((2, 32_000), np.float32), Settings(), random)
    means = [(own.power.mean(axis=0), own.margin[:, 30:200].mean()) for own in scenes.draw(6)]
    return map(np.array, zip(*means, strict=True))


def test_scenes_have_leaders_telephones_and_empty_rooms(spectra):
    power, part = spectra
    for own in (part, 1 - part):
        assert np.mean((own > 0.75) & (own < 0.97)) > 0.05  # A lead of 7 to 20 dB.
        assert np.mean((own >= 0.97) & (own < 1)) > 0.02
    bass, voice, treble = (power[:, own].mean(axis=1) for own in np.s_[2:6, 30:200, 300:])
    assert np.mean((bass < voice / 100) & (treble == 0)) > 0.03
    assert 0 < np.mean(part == 0) < 0.1


@pytest.fixture
def units():
    """A rare label, and a last layer that is seldom wrong."""
    random = np.random.default_rng(4)
    dominant = random.random(100_000) < 0.1
    mask = (dominant ^ (random.random(100_000) < 0.05)).astype(np.float32)
    return dominant, mask, random.lognormal(dominant, 1).astype(np.float32), random


def test_each_label_is_drawn_as_often_right_as_wrong(units):
    dominant, mask, power, random = units
    drawn, times = sampling.draw_uniformly(sampling.groups_of(dominant, mask), power, 2000, random)
    for label in (False, True):
        for verdict in (0, 1):
            assert times[(dominant[drawn] == label) & (mask[drawn] == verdict)].sum() == 500


def test_weights_restore_the_true_share_of_the_power(units):
    dominant, _, power, random = units
    drawn, weights = sampling.draw_by_power(sampling.groups_of(dominant, None), power, 999, random)
    assert dominant[drawn].mean() == pytest.approx(0.5, abs=0.03)
    truth = np.average(dominant, weights=power)
    assert np.average(dominant[drawn], weights=weights) == pytest.approx(truth, abs=0.01)


@pytest.mark.parametrize("splits", ["random", "best"])
def test_an_exported_forest_votes_as_scikit_learns_does(splits):
    random = np.random.default_rng(5)
    known, new = random.normal(size=(2, 500, 6)).astype(np.float32)
    labels, weights = np.float32(known[:, 0] > known[:, 1]), random.random(500)
    settings = Settings(trees=5, leaf_samples=2, split_features=3, splits=splits)
    graph = Wiring()
    (votes,) = graph.include(trees.grow(known, labels, weights, settings, 7, 1), "rows")
    forest = trees.FORESTS[splits](5, min_samples_leaf=2, max_features=3, random_state=7)
    expected = forest.fit(known, labels, weights).predict(new)
    np.testing.assert_allclose(graph.probe(votes, "rows")(new)[:, 0], expected, atol=1e-6)
