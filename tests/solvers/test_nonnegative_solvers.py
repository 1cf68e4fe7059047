import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import prismless as pl
from prismless.solvers import compound, nnls


def assert_matches_scipy(matrix, readings, smoothness, floor=1e-20):
    bands = matrix.shape[1]
    roughness = 2 * np.eye(bands) - np.eye(bands, k=1) - np.eye(bands, k=-1)
    stacked = np.vstack([matrix, np.sqrt(smoothness) * roughness])
    padded = np.pad(readings, ((0, 0), (0, bands)))
    peer = np.array([optimize.nnls(stacked, row, maxiter=50 * bands)[0] for row in padded])
    found = nnls(matrix, readings, smoothness)
    ours, theirs = (np.square(x @ stacked.T - padded).sum(axis=1) for x in (found.x, peer))
    assert found.converged.all()
    assert found.x.min() >= 0
    assert (ours <= theirs * (1 + 1e-6) + floor * np.square(readings).sum(axis=1)).all()


@pytest.mark.parametrize("smoothness", [0, 1e-14, 1e-8, 1e-2, 1e4])
def test_nnls_matches_scipy(problem, smoothness):
    assert_matches_scipy(*problem, smoothness)


@pytest.fixture(scope="module")
def camera():
    response = pl.instruments.sfpi().response
    return response / np.linalg.norm(response, 2)


@pytest.mark.parametrize("smoothness", [0, 1e-6, 1e-1])
@pytest.mark.parametrize("noise", [0, 1e-2])
def test_nnls_matches_scipy_on_the_camera_with_few_and_many_bounds(camera, smoothness, noise):
    rng = np.random.default_rng(0)
    centres, widths = rng.uniform(20, 236, (5, 1)), np.array([[3], [9], [25], [60], [300]])
    clean = np.exp(-(((np.arange(256) - centres) / widths) ** 2)) @ camera.T
    assert_matches_scipy(camera, clean + noise * clean.mean() * rng.standard_normal(clean.shape), smoothness)


def test_two_coefficients_may_reach_zero_together():
    # A dead first band follows its neighbours exactly, so they all leave the support in one step.
    rng = np.random.default_rng(3)
    matrix = rng.uniform(size=(20, 30)) * (np.arange(30) > 0)
    assert_matches_scipy(matrix, (rng.uniform(size=(300, 30)) < 0.1) @ matrix.T + 1e-3, 1e-6)


@pytest.mark.parametrize(("gain", "size"), [(1e-12, 1e12), (1e12, 1e-12), (1e12, 1e12), (1e-12, 1e-12)])
def test_units_only_scale_the_result(problem, gain, size):
    matrix, readings = problem
    expected = nnls(matrix, readings, 0.1).x
    scaled = nnls(gain * matrix, size * readings, 0.1 * gain**2).x
    assert_allclose(scaled * gain / size, expected, atol=1e-6 * expected.max())


def test_the_identity_clips_and_nothing_gives_nothing():
    assert_allclose(nnls(np.eye(3), [1, -2, 3]).x, [1, 0, 3])
    for found in (nnls(np.zeros((2, 3)), [1, 2]), nnls(np.eye(3), np.zeros(3), 1)):
        assert found.converged
        assert not found.x.any()


def test_compound_matches_a_general_constrained_solver():
    rng = np.random.default_rng(0)
    matrix, atoms = rng.standard_normal((7, 15)), rng.uniform(size=(15, 9)) ** 4
    readings = rng.standard_normal((4, 7))
    found = compound(matrix, atoms, readings, 0.01)
    assert found.converged.all()
    assert found.x.min() < 0
    assert (found.x @ atoms.T).min() == pytest.approx(0, abs=1e-10)
    for row, ours in zip(readings, found.x, strict=True):
        peer = optimize.minimize(
            lambda h, row=row: np.square(matrix @ atoms @ h - row).sum() + 0.01 * h @ h,
            np.zeros(9),
            constraints=optimize.LinearConstraint(atoms, 0),
            method="SLSQP",
            tol=1e-14,
        )
        assert_allclose(ours, peer.x, atol=1e-4)


def test_compound_with_repeated_bounds_and_atoms_is_still_clipping():
    atoms = np.tile(np.eye(3), (2, 2))
    found = compound(np.eye(6), atoms, [1, -2, 3, 1, -2, 3], 1e-8)
    assert found.converged
    assert_allclose(atoms @ found.x, [1, 0, 3, 1, 0, 3], atol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nnls(np.eye(2), [1, 2], -1), "smoothness must be"),
        (lambda: nnls(np.eye(2), np.ones((2, 2, 2))), "Y has shape"),
        (lambda: nnls([[1, np.inf]], [1]), "A has inf"),
        (lambda: compound(np.eye(2), np.eye(3), [1, 2], 1), "W has 3 rows"),
        (lambda: compound(np.ones((1, 2)), np.eye(2), [1], 0), "larger penalty"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(pl.InputError, match=message):
        call()
