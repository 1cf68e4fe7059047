import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import prismless as pl
from prismless.solvers import total_variation
from prismless.solvers.banded import Banded, difference_bands
from prismless.solvers.differences import difference, second_difference
from prismless.solvers.nonnegative import NonNegativeRidge


@pytest.mark.parametrize(("penalty", "ridge"), [(0.1, 0), (1e-3, 1e-2), (30, 1), (0, 1e-2)])
def test_total_variation_reaches_cvxpys_objective(problem, penalty, ridge):
    matrix, readings = problem
    x = cp.Variable(matrix.shape[1], nonneg=True)
    objective = (cp.sum_squares(matrix @ x - readings[0]) + ridge * cp.sum_squares(x)) / 2
    if x.size > 1:
        objective += penalty * cp.norm1(cp.diff(x))
    least = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    found = total_variation(matrix, readings, penalty, ridge)
    x.value = found.x[0]
    # With no ridge, and columns a million times apart in size, rounding stops one row just short.
    assert found.criterion.max() < (1e-6 if ridge else 1e-5)
    assert objective.value <= least * (1 + 2e-6) + 1e-12 * readings[0] @ readings[0]


def test_a_step_shrinks_by_the_penalty_over_its_length():
    found = total_variation(np.eye(6), [[1, 1, 5, 5, 5, 5], [0] * 6, [-1] * 6], [1, 1, 1], tolerance=1e-10)
    assert_allclose(found.x, [[1.5, 1.5, 4.75, 4.75, 4.75, 4.75], [0] * 6, [0] * 6], atol=1e-7)
    assert found.converged.all()


@pytest.mark.parametrize(("gain", "size"), [(1e-12, 1e12), (1e12, 1e-12)])
def test_units_only_scale_the_result(problem, gain, size):
    matrix, readings = problem
    expected = total_variation(matrix, readings, 0.1, 0.1).x
    scaled = total_variation(gain * matrix, size * readings, 0.1 * gain * size, 0.1 * gain**2).x
    assert_allclose(scaled * gain / size, expected, atol=1e-5 * expected.max())


def test_bad_penalties_are_named():
    with pytest.raises(pl.InputError, match="ridge must be"):
        total_variation(np.eye(2), [1, 2], 1, -1)


@pytest.mark.parametrize(("order", "zero_ends"), [(0, False), (0, True), (1, False), (2, False), (2, True)])
@pytest.mark.parametrize("strength", [1e-4, 100])
def test_banded_penalties_match_scipy(problem, order, zero_ends, strength):
    matrix, readings = problem
    count = matrix.shape[1]
    roughness = second_difference(count) if order and zero_ends else difference(count, order)
    stacked = np.vstack([matrix, np.sqrt(strength) * roughness])
    padded = np.pad(readings, ((0, 0), (0, len(roughness))))
    least = np.array([optimize.nnls(stacked, row, maxiter=10_000)[1] ** 2 for row in padded])
    found = Banded(matrix, difference_bands(count, order, zero_ends))(readings, strength)
    assert found.converged.all()
    assert (np.square(found.x @ stacked.T - padded).sum(axis=1) <= least * (1 + 1e-5) + 1e-10).all()


@pytest.mark.parametrize("strength", [1, 1e3, 1e7])
def test_curvature_converges_on_a_fine_grid(strength):
    rng, place = np.random.default_rng(100), np.linspace(0, 1, 3000)
    matrix = np.sin(rng.uniform(2, 25, (16, 1)) * place + rng.uniform(0, 3, (16, 1))) ** 2 / 100
    clean = (
        np.exp(-(((place - rng.uniform(size=(8, 1))) / np.geomspace(0.002, 0.5, 8)[:, None]) ** 2)) @ matrix.T
    )
    readings = clean * rng.normal(1, 0.1, clean.shape)
    found = Banded(matrix, difference_bands(3000, 2))(readings, strength)
    residual = found.x @ matrix.T - readings
    # At the optimum no multiple of x is better.
    roughness = strength * np.square(np.diff(found.x, 2)).sum(axis=1)
    assert found.converged.all()
    assert_allclose(-(residual * (residual + readings)).sum(axis=1), roughness, rtol=1e-3)


def test_a_rough_solution_feels_a_weak_penalty_on_clean_readings():
    matrix = np.random.default_rng(100).uniform(size=(6, 40))
    readings, roughness = matrix @ np.linspace(1, 2, 40) ** 4, 1e-3 * difference(40, 1)
    stacked, padded = np.vstack([matrix, roughness]), np.pad(readings, (0, 39))
    found = Banded(matrix, difference_bands(40, 1), tolerance=1e-2)(readings, 1e-6)
    assert np.square(stacked @ found.x - padded).sum() < 1.02 * optimize.nnls(stacked, padded)[1] ** 2


def test_each_row_may_have_its_own_ridge(problem):
    matrix, readings = problem
    ridges, count = np.geomspace(1e-6, 100, len(readings)), matrix.shape[1]
    found = NonNegativeRidge(matrix)(readings, ridges, guess=readings @ np.linalg.pinv(matrix).T)
    assert found.converged.all()
    for x, row, ridge in zip(found.x, readings, ridges, strict=True):
        peer = optimize.nnls(np.vstack([matrix, ridge**0.5 * np.eye(count)]), np.pad(row, (0, count)))[0]
        assert_allclose(x, peer, atol=1e-5 * peer.max() + 1e-12)
