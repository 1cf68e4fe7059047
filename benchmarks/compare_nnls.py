"""Smooth non-negative least squares on the Fabry-Perot camera."""

from collections.abc import Iterator

import numpy as np
from harness import Row, timed
from scipy import optimize

import prismless as pl
from prismless.arrays.types import Floats
from prismless.solvers.differences import second_difference

SPECTRA = 2000
PEER_SPECTRA = 40
SMOOTHNESS = 1e-3


def rows() -> Iterator[Row]:
    instrument = pl.instruments.sfpi()
    matrix = instrument.response / np.linalg.norm(instrument.response, 2)
    pl.solvers.nnls(matrix, matrix[:, 100])
    for dataset, target in (("thermal_lines", 50), ("gaussian", 10)):
        clean = pl.datasets.load(dataset, instrument.axis, SPECTRA).spectrum.values @ matrix.T
        noise = 0.01 * np.random.default_rng(0).standard_normal(clean.shape)
        yield _row(matrix, clean / np.sqrt(np.mean(clean**2, axis=1, keepdims=True)) + noise, target)


def _row(matrix: Floats, readings: Floats, target: float) -> Row:
    bands = matrix.shape[1]
    stacked = np.vstack([matrix, np.sqrt(SMOOTHNESS) * second_difference(bands)])
    padded = np.pad(readings[:PEER_SPECTRA], ((0, 0), (0, bands)))
    found, ours = timed(lambda: pl.solvers.nnls(matrix, readings, SMOOTHNESS), 2)
    norms, theirs = timed(lambda: np.array([optimize.nnls(stacked, row)[1] for row in padded]), 2)
    excess = np.square(found.x[:PEER_SPECTRA] @ stacked.T - padded).sum(axis=1) / norms**2 - 1
    return Row(
        f"nnls, 150 x 256, {(found.x == 0).sum(axis=1).mean():.0f} active bounds, a spectrum",
        "`scipy.optimize.nnls`",
        ours / len(readings),
        theirs / PEER_SPECTRA,
        f"objective at most {excess.max():.0e} above",
        target,
    )
