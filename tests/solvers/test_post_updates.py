"""The post's equations, written out as it has them, with samples in columns."""

import numpy as np
import pytest
from numpy.linalg import inv, norm
from numpy.testing import assert_allclose

from prismless import InputError
from prismless.solvers import compound_projection, nnls, projected_gradient
from prismless.solvers.gradient import clip, early_stopping

RNG = np.random.default_rng(0)
A, B, W = RNG.standard_normal((6, 10)), RNG.standard_normal((6, 3)), RNG.uniform(size=(10, 8)) ** 3
M = 2 * np.eye(10) - np.eye(10, k=1) - np.eye(10, k=-1)


@pytest.mark.parametrize(("project", "lowest"), [(clip, 0), (None, -np.inf)])
def test_each_step_of_the_smoothed_update(project, lowest):
    X, lam = np.zeros((10, 3)), 0.7
    for steps in range(1, 6):
        X = X - (A.T @ A @ X - A.T @ B + lam * M.T @ M @ X) / (norm(A.T @ A) + lam * norm(M.T @ M))
        X = np.maximum(X, lowest)
        assert_allclose(projected_gradient(A, B.T, steps, lam, project).x, X.T, atol=1e-13)


@pytest.mark.parametrize("system", [np.eye(10), A], ids=["known spectra", "readings"])
def test_each_step_of_the_compound_scheme(system):
    X = np.random.default_rng(1).standard_normal((len(system), 3))
    AW, H, lam = system @ W, np.zeros((8, 3)), 10
    for steps in range(1, 6):
        H_plus = H - (AW.T @ AW @ H - AW.T @ X) / norm(AW.T @ AW)
        U = W @ H_plus
        for _ in (1, 2):
            Y = inv(np.eye(8) + lam * W.T @ W) @ (H_plus + lam * W.T @ U)
            U = np.maximum(0, W @ Y)
        H = Y
        assert not np.allclose(H, H_plus)
        assert_allclose(projected_gradient(AW, X.T, steps, 0, compound_projection(W, lam)).x, H.T, atol=1e-13)


def test_many_steps_reach_the_optimum_and_few_say_that_they_did_not():
    many = projected_gradient(A, B.T, 3000, 0.7)
    assert many.converged.all()
    assert_allclose(many.x, nnls(A, B.T, 0.7).x, atol=1e-8)
    assert not projected_gradient(A, B.T, 3, 0.7).converged.any()


@pytest.mark.parametrize("steps", [1, 7, 500])
def test_early_stopping_has_a_closed_form(problem, steps):
    matrix, readings = problem
    stepped = projected_gradient(matrix, readings, steps, project=None).x
    assert_allclose(readings @ early_stopping(matrix, steps), stepped, atol=1e-10 * np.abs(stepped).max())


def test_bad_input_is_named():
    with pytest.raises(InputError, match="steps must be"):
        projected_gradient(A, B.T, 0)
    with pytest.raises(InputError, match="M has 3 columns"):
        projected_gradient(A, B.T, 1, M=np.eye(3))
