"""Choosing and fitting `kernel_regression` beside scikit-learn's grid search, with the same folds."""

from collections.abc import Iterator

import numpy as np
from harness import Row, timed
from problems import instrument_of
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, GroupKFold

import prismless as pl
from prismless.arrays.rows import rms
from prismless.datasets.generic import generic_spectra

PAIRS, TESTED, GROUPS = 600, 300, 5


def rows() -> Iterator[Row]:
    instrument, rng = instrument_of("16x31"), np.random.default_rng(100)
    spectra = generic_spectra(instrument.axis, PAIRS + TESTED, rng)
    clean = instrument.measure(spectra)
    readings = np.tanh(clean / clean.max()) + rng.normal(0, 1e-3, clean.shape)
    groups, taught = np.arange(PAIRS) % GROUPS, slice(PAIRS)

    def ours() -> np.ndarray:
        pairs = spectra[taught], readings[taught]
        model = pl.fit("kernel_regression", instrument, *pairs, groups=groups, calibrate=False, clip=False)
        return model.reconstruct(readings[PAIRS:]).spectrum.values

    def peer() -> np.ndarray:
        lengths = 4.0 ** np.arange(-1, 3) * np.sqrt(readings.var(axis=0).sum())
        grid = {"gamma": 0.5 / lengths**2, "alpha": 10.0 ** np.arange(-8, 0)}
        search = GridSearchCV(
            KernelRidge(kernel="rbf"), grid, scoring="neg_mean_squared_error", cv=GroupKFold(GROUPS)
        )
        return search.fit(readings[taught], spectra[taught], groups=groups).predict(readings[PAIRS:])

    (found, seconds), (expected, theirs) = timed(ours, 2), timed(peer, 2)
    mine, other = (rms(each - spectra[PAIRS:]).mean() for each in (found, expected))
    quality = f"test RMSE {mine:.4f}; peer {other:.4f}"
    yield Row(
        f"fitting `kernel_regression` to {PAIRS} pairs",
        "scikit-learn `GridSearchCV`, 4 x 8 settings",
        seconds,
        theirs,
        quality,
        2,
    )
