import math

import numpy as np
import pytest
import scipy.stats

from voxsieve.models.intervals import interval


@pytest.mark.parametrize("size", [2, 5, 100])
def test_an_interval_is_that_of_a_t_test(size):
    values = np.random.default_rng(size).normal(0.5, 1, size)
    test = scipy.stats.ttest_1samp(values, 0)
    mean, margin = own = interval(values)
    assert (mean - margin, mean + margin) == pytest.approx(test.confidence_interval())
    assert own.sign == -interval(-values).sign == np.sign(test.statistic) * (test.pvalue < 0.05)


def test_related_values_of_uneven_number_cover_the_truth_95_times_in_100():
    random = np.random.default_rng(0)
    counts = random.integers(1, 6, (1000, 40))
    totals = counts * random.normal(0, 1, counts.shape)
    covered = np.mean([own.sign == 0 for own in map(interval, totals, counts, strict=True)])
    assert covered == pytest.approx(0.95, abs=0.02)


def test_one_recording_proves_nothing():
    assert interval([6], [3]) == (2, math.inf)
    assert interval([6]).sign == 0
