import numpy as np
import pytest


def _bumps(rng):
    place = np.linspace(0, 1, 60)
    atoms = np.hstack([np.exp(-(((place[:, None] - place[::2]) / width) ** 2)) for width in (0.03, 0.1, 0.3)])
    return rng.uniform(size=(14, 60)) @ atoms


def _repeats(rng):
    matrix = rng.standard_normal((9, 12))
    matrix = np.hstack([matrix, matrix[:, :4], -matrix[:, :2], np.zeros((9, 2))])
    return np.vstack([matrix, matrix[:3], np.zeros((1, 20))])


MATRICES = {
    "wide": lambda rng: rng.standard_normal((12, 40)),
    "tall": lambda rng: rng.standard_normal((40, 12)),
    "coherent": _bumps,
    "repeats": _repeats,
    "low rank": lambda rng: rng.uniform(size=(20, 3)) @ rng.uniform(size=(3, 30)),
    "ties": lambda rng: rng.integers(0, 2, (8, 24)).astype(float),
    "uneven columns": lambda rng: rng.standard_normal((15, 25)) * np.geomspace(1e-3, 1e3, 25),
    "one column": lambda rng: rng.uniform(size=(5, 1)),
    "one row": lambda rng: rng.uniform(size=(1, 5)),
}


@pytest.fixture(params=MATRICES)
def problem(request):
    """A matrix, and noisy readings of sparse positive vectors."""
    rng = np.random.default_rng(7)
    matrix = MATRICES[request.param](rng)
    shape = (10, matrix.shape[1])
    clean = (rng.uniform(size=shape) * (rng.uniform(size=shape) < 0.3) + 0.01) @ matrix.T
    return matrix, clean + 0.05 * np.abs(clean).mean() * rng.standard_normal(clean.shape)
