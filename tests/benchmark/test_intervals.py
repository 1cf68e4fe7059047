"""An interval that is called 95% must hold the truth about that often, with as few groups as there are."""

import numpy as np
import pytest
from scipy import stats

from prismless.benchmark.intervals import Groups

# Spectra in each group. The second and fourth are the tasks of each device on two of the shipped boards.
SIZES = {
    "5": [1] * 5,
    "5 unequal": [2, 2, 3, 1, 1],
    "10": [1] * 10,
    "10 unequal": [2, 2, 3, 1, 1, 4, 2, 2, 2, 2],
    "20 unequal": [1] * 10 + [3] * 6 + [8] * 4,
    "200": [1] * 200,
}
# The level of a group's errors. The last has a standard deviation of 1.3 times its mean.
ERRORS = {
    "normal": stats.norm(5, 1),
    "skewed": stats.lognorm(0.5),
    "exponential": stats.expon(),
    "long tail": stats.lognorm(1),
}
DIFFERENCES = {"normal": stats.norm(), "heavy tails": stats.t(5), "skewed": stats.lognorm(0.5, loc=-1)}
REPEATS = 2000


def coverage(sizes, distribution, positive):
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    levels = distribution.rvs((REPEATS, len(sizes)), random_state=rng)[:, labels]
    groups = Groups(labels)
    found = np.array([groups.interval(row, positive) for row in levels * rng.uniform(0.7, 1.3, levels.shape)])
    return np.mean((found[:, 1] <= distribution.mean()) & (distribution.mean() <= found[:, 2]))


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize("kind", ERRORS)
def test_a_mean_error_is_covered(sizes, kind):
    assert 0.92 <= coverage(SIZES[sizes], ERRORS[kind], positive=True) <= 0.98


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize("kind", DIFFERENCES)
def test_a_paired_difference_is_covered(sizes, kind):
    assert 0.92 <= coverage(SIZES[sizes], DIFFERENCES[kind], positive=False) <= 0.98


@pytest.mark.parametrize("sizes", [[1], [2, 2], [50] * 3, [204] * 4, [100, 1, 1, 1, 1, 1, 1]])
def test_too_few_groups_give_a_mean_and_no_interval(sizes):
    values = np.random.default_rng(0).random(sum(sizes))
    mean, low, high = Groups(np.repeat(np.arange(len(sizes)), sizes)).interval(values)
    assert mean == pytest.approx(values.mean()) and np.isnan([low, high]).all()


def test_symmetric_values_get_students_interval_however_often_each_is_repeated():
    values = np.array([-3, -1, -0.5, 0.5, 1, 3]) + 7
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    for repeats in (1, 5):
        found = Groups(np.repeat(np.arange(6), repeats)).interval(np.repeat(values, repeats))
        np.testing.assert_allclose(found[1:], expected)
