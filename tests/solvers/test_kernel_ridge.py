import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import kernel_ridge, linear_model
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from prismless.solvers.ridge import CrossValidation, Kernel, KernelRidge

RNG = np.random.default_rng(0)
INPUTS, NEW = RNG.standard_normal((60, 4)) * [3, 1, 1, 0.1] + 1, RNG.standard_normal((5, 4))
TARGETS = np.sin(INPUTS @ RNG.standard_normal((4, 3)))
SPREAD = INPUTS.var(axis=0).sum()


def pinned_gaussian(left, right, length):
    """The covariance of a Gaussian process less its value at zero."""
    full = rbf_kernel(
        np.vstack([left, 0 * left[0]]), np.vstack([right, 0 * right[0]]), 0.5 / length**2 / SPREAD
    )
    return length**2 * (full[:-1, :-1] - full[:-1, -1:] - full[-1:, :-1] + 1)


def test_linear_regression_matches_scikit_learn_with_a_ridge_for_each_pair():
    ridges = RNG.uniform(0.1, 3, 60)
    peer = linear_model.Ridge(SPREAD, fit_intercept=False).fit(INPUTS, TARGETS, 1 / ridges)
    assert_allclose(KernelRidge(INPUTS, TARGETS, Kernel(intercept=False), ridges)(NEW), peer.predict(NEW))


@pytest.mark.parametrize("length", [0.5, 8])
def test_kernel_regression_and_its_cross_validation_match_scikit_learn(length):
    kernel, groups = Kernel(length, intercept=False), RNG.integers(5, size=60)
    peer, gram = kernel_ridge.KernelRidge(0.01, kernel="precomputed"), pinned_gaussian(INPUTS, INPUTS, length)
    expected = peer.fit(gram, TARGETS).predict(pinned_gaussian(NEW, INPUTS, length))
    assert_allclose(KernelRidge(INPUTS, TARGETS, kernel, 0.01)(NEW), expected, atol=1e-7)
    unseen = cross_val_predict(peer, gram, TARGETS, groups=groups, cv=LeaveOneGroupOut())
    assert_allclose(
        CrossValidation(INPUTS, TARGETS, kernel).residuals(groups, 0.01), TARGETS - unseen, atol=1e-7
    )


def test_a_long_kernel_is_linear_and_whitening_removes_each_inputs_units():
    linear = KernelRidge(INPUTS, TARGETS, Kernel(None, 1.0), 0.1)(NEW)
    assert_allclose(KernelRidge(INPUTS, TARGETS, Kernel(1e4, 1.0), 0.1)(NEW), linear, atol=1e-4)
    units = np.array([1, 5, 2, 9])
    assert_allclose(
        KernelRidge(INPUTS * units, TARGETS, Kernel(None, 1.0), 0.1)(NEW * units), linear, atol=1e-4
    )
