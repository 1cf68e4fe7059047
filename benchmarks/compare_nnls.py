"""Non-negative least squares: smooth on the Fabry-Perot camera, and plain with as many non-zeros as rows."""

from collections.abc import Iterator

import numpy as np
from harness import Row, timed
from problems import batch_of, instrument_of
from scipy import optimize

import prismless as pl
from prismless.arrays.types import Floats
from prismless.methods import Sensing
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
        yield _row(
            matrix, clean / np.sqrt(np.mean(clean**2, axis=1, keepdims=True)) + noise, SMOOTHNESS, target
        )
    for shape, count in (("36x350", SPECTRA), ("319x451", PEER_SPECTRA)):
        sensing = Sensing.of(instrument_of(shape))
        continua = batch_of(sensing, 3 * count, 100).readings[::3]
        yield _row(sensing.matrix, continua, 0, 2)


def _row(matrix: Floats, readings: Floats, smoothness: float, target: float) -> Row:
    rows, bands = matrix.shape
    stacked = np.vstack([matrix, np.sqrt(smoothness) * second_difference(bands)]) if smoothness else matrix
    padded = np.pad(readings[:PEER_SPECTRA], ((0, 0), (0, len(stacked) - rows)))
    found, ours = timed(lambda: pl.solvers.nnls(matrix, readings, smoothness), 2)
    norms, theirs = timed(
        lambda: np.array([optimize.nnls(stacked, row, maxiter=30 * bands)[1] for row in padded]), 2
    )
    # An exact fit has no relative error, so the objective is taken to be at least a trace of the readings.
    least = norms**2 + 1e-12 * np.square(padded).sum(axis=1)
    excess = (np.square(found.x[:PEER_SPECTRA] @ stacked.T - padded).sum(axis=1) - norms**2) / least
    kind, used = "smooth nnls" if smoothness else "nnls", (found.x > 0).sum(axis=1).mean()
    return Row(
        f"{kind}, {rows} x {bands}, {used:.0f} non-zeros, a spectrum",
        "`scipy.optimize.nnls`",
        ours / len(readings),
        theirs / PEER_SPECTRA,
        f"objective at most {excess.max():.0e} above",
        target,
    )
