"""The SVMs, the choice of features and the exported graph, on small made-up tables."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.kernel_approximation import Nystroem
from sklearn.svm import SVC, LinearSVC

from voxsieve.models.svm import selection
from voxsieve.models.svm.budget import BudgetSvm
from voxsieve.models.svm.calibration import SPEECH_WEIGHT, calibrate
from voxsieve.models.svm.examples import Table
from voxsieve.models.svm.graph import export
from voxsieve.models.svm.machines import fit_machines
from voxsieve.models.svm.method import Method
from voxsieve.streaming.classifier import Classifier
from voxsieve.streaming.spec import Spec

SPEC = Spec("svm", "gammatone", "auditory:pitch", 16_000, 160, 320)


def rings(units, channels=1, seed=0):
    """Speech is likelier inside a circle, which no straight line can tell."""
    random = np.random.default_rng(seed)
    features = random.standard_normal((channels, units, 4)).astype(np.float16)
    chances = expit(3 * (1.4 - np.square(features[..., :2], dtype=float).sum(axis=2)))
    return Table(features, random.random(chances.shape) < chances), chances


def run_graph(machines, table, method):
    classifier = Classifier(export(machines, calibrate(machines, table), method, SPEC))
    features = np.ascontiguousarray(table.features.transpose(1, 2, 0), np.float32)[:, None]
    return classifier.predict(features, np.zeros((1, 0), np.float32))[0][:, 0].T


def test_the_budgeted_svm_is_linear_svc_on_a_nystroem_map():
    (features,), (labels,) = rings(1500)[0]
    features = features.astype(np.float32)
    ours = BudgetSvm(40, C=2, gamma=0.3).fit(features, labels)
    mapped = Nystroem(gamma=0.3, n_components=40).fit(ours.support_vectors_).transform(features)
    theirs = LinearSVC(C=2, intercept_scaling=30, tol=1e-7).fit(mapped, labels)
    margins = ours.decision_function(features)
    np.testing.assert_allclose(margins, theirs.decision_function(mapped), atol=0.1)
    exact = SVC(C=2, gamma=0.3).fit(features, labels)
    assert np.mean((margins > 0) == exact.predict(features)) > 0.95


@pytest.mark.parametrize("budget", [None, 50])
def test_the_file_decides_as_the_fitted_svms_do_and_one_class_is_a_constant(budget):
    table, _ = rings(400, channels=4)
    table.labels[2], table.labels[3] = False, True
    method = Method(support_vectors=budget, mask="binary", channels_per_tuning=2)
    machines = fit_machines(table, method, lambda: None)
    margins = np.array([own.decide(rows) for own, rows in zip(machines, table[0], strict=True)])
    mask, clear = run_graph(machines, table, method), abs(margins) > 0.05
    np.testing.assert_array_equal(mask[clear], margins[clear] > 0)
    assert np.mean(mask[:2] == table.labels[:2]) > 0.8
    soft = run_graph(machines, table, method._replace(mask="soft"))
    np.testing.assert_allclose(soft[2:], table.labels[2:], atol=1e-4)


def test_the_soft_mask_is_the_chance_of_speech_with_speech_weighed_more():
    method = Method(support_vectors=64)
    machines = fit_machines(rings(4000)[0], method, lambda: None)
    fresh, chances = rings(4000, seed=1)
    weighed = SPEECH_WEIGHT * chances / (SPEECH_WEIGHT * chances + 1 - chances)
    assert abs(run_graph(machines, fresh, method) - weighed).mean() < 0.04


@pytest.fixture(scope="module")
def three_sets():
    """The first and last sets each tell part of the answer, and the second nothing."""
    random = np.random.default_rng(0)
    features = random.standard_normal((600, 9)).astype(np.float32)
    return features, features @ [2, 1, 0, 0, 0, 0, 0, 1, -1] > random.logistic(size=600)


def test_the_group_lasso_meets_the_conditions_of_its_optimum(three_sets):
    features, labels = three_sets
    path = selection.lasso_path(features, labels, [2, 5, 2])
    residuals = labels - expit(path[:, :-1] @ features.T + path[:, -1:])
    pulls, sizes = (
        np.sqrt(np.add.reduceat(values**2, [0, 2, 7], axis=1))
        for values in (residuals @ features / len(labels), path[:, :-1])
    )
    penalties = np.repeat(selection.PENALTIES[:, None] * pulls[0].max(), 3, axis=1)
    np.testing.assert_allclose(pulls[sizes > 0], penalties[sizes > 0], atol=2e-3)
    assert (pulls[sizes == 0] <= penalties[sizes == 0] + 2e-3).all()
    assert not sizes[0].any()
    assert sizes[-1].all()


def test_the_sweep_chooses_the_sets_that_complement_each_other(three_sets):
    features, labels = three_sets
    table = Table(np.array([features] * 2), np.array([labels, np.zeros_like(labels)]))
    swept = selection.sweep(table, [2, 5, 2], lambda: None)
    assert swept.chosen(swept.best_row).tolist() == [True, False, True]
