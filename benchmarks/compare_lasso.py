"""The lasso with a Gaussian basis, on two arrays that shaped the kernel, and on a real one that did not."""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import spams
from harness import Row, timed
from problems import instrument_of
from sklearn.linear_model import LassoLars

import prismless as pl
from prismless.arrays.types import Floats
from prismless.instruments.noise import simulate
from prismless.methods.atoms import line_shapes
from prismless.methods.families.sparse import GaussianBasis

SPECTRA = 1000
SLOW_PEER_SPECTRA = 20


def rows() -> Iterator[Row]:
    for instrument in (pl.instruments.thin_film(), instrument_of("64x801")):
        yield from _on(instrument)
    try:
        unseen = pl.datasets.load_device("imspoc")
    except pl.datasets.MissingData as error:
        print(f"Skipped imspoc: {error}", file=sys.stderr)
    else:
        assert unseen is not None
        yield from _on(unseen.replace(response=unseen.response / unseen.response.max()))


def _on(instrument: pl.Instrument) -> Iterator[Row]:
    spectra = pl.datasets.load("gaussian", instrument.axis, SPECTRA).spectrum.values
    matrix = instrument.response @ line_shapes(instrument.axis, GaussianBasis().widths)
    readings = simulate(instrument, spectra, 60, np.random.default_rng(0))
    pl.solvers.lasso(matrix, readings[0], 1)
    for penalty in (1, 1e-2, 1e-4):
        yield from _at(matrix, readings, penalty)


def _at(matrix: Floats, readings: Floats, penalty: float) -> Iterator[Row]:
    repeats = 8 if penalty == 1 else 2  # the sparsest runs are so short that they scatter
    found, ours = timed(partial(pl.solvers.lasso, matrix, readings, penalty), repeats)

    def row(peer: str, x: Floats, seconds: float, target: float | None) -> Row:
        mine, other = (
            np.square(s @ matrix.T - readings[: len(x)]).sum(axis=1) / 2 + penalty * np.abs(s).sum(axis=1)
            for s in (found.x[: len(x)], x)
        )
        used = (found.x != 0).sum(axis=1).mean()
        work = f"lasso, {len(matrix)} x {matrix.shape[1]}, {used:.0f} atoms in use, a spectrum"
        quality = f"objective at most {(mine / other - 1).max():.0e} above"
        return Row(work, peer, ours / len(readings), seconds / len(x), quality, target)

    columns = np.asfortranarray(readings.T)
    codes, seconds = timed(
        partial(spams.lasso, columns, D=np.asfortranarray(matrix), lambda1=penalty, numThreads=1), repeats
    )
    yield row("SPAMS `lasso`", codes.toarray().T, seconds, 3)
    if penalty == 1e-2:
        lars = LassoLars(penalty / len(matrix), fit_intercept=False, fit_path=False, max_iter=5000)
        lars, seconds = timed(partial(lars.fit, matrix, columns[:, :SLOW_PEER_SPECTRA]))
        yield row("scikit-learn `LassoLars`", lars.coef_, seconds, None)
