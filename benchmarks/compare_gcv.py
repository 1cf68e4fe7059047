"""`gaussian_gcv` beside a loop over SciPy that shares one SVD, and minimises GCV for each reading."""

from collections.abc import Iterator

import numpy as np
from harness import Row, timed
from problems import batch_of
from scipy import optimize

import prismless as pl
from prismless.arrays.rows import rms
from prismless.methods import Sensing
from prismless.methods.families.gcv import GaussianGcv

SPECTRA, PEER_SPECTRA, SNR_DB = 2000, 100, 40


def rows() -> Iterator[Row]:
    sensing, method = Sensing.of(pl.instruments.thin_film()), GaussianGcv(inflation=1)
    batch, atoms = batch_of(sensing, SPECTRA, SNR_DB), method.atoms_for({}, sensing.instrument)
    matrix, count = sensing.matrix @ atoms, atoms.shape[1]
    left, gains, _ = np.linalg.svd(matrix)

    def score(log_ridge: float, parts: np.ndarray) -> float:
        unfitted = 1 / (1 + (gains / gains[0]) ** 2 / 10**log_ridge)
        return np.square(unfitted * parts).sum() / unfitted.sum() ** 2

    def peer(reading: np.ndarray) -> np.ndarray:
        best = optimize.minimize_scalar(
            score, bounds=(-11, 3), args=(reading @ left,), options={"xatol": 0.1}
        )
        stacked = np.vstack([matrix, gains[0] * 10 ** (best.x / 2) * np.eye(count)])
        return atoms @ optimize.nnls(stacked, np.pad(reading, (0, count)))[0]

    method.solver({}, sensing)(batch[:1])
    expected, theirs = timed(lambda: np.array([peer(row) for row in batch.readings[:PEER_SPECTRA]]), 2)
    found, ours = timed(lambda: method.solver({}, sensing)(batch).spectrum, 2)
    quality = (
        f"spectra differ by a median {np.median(rms(found[:PEER_SPECTRA] - expected) / rms(expected)):.1%}"
    )
    work = f"`gaussian_gcv`, 36 x {count} Gaussians, a spectrum"
    yield Row(work, "SciPy loop", ours / SPECTRA, theirs / PEER_SPECTRA, quality, 10)
