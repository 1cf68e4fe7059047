"""`tv` and `sparse_smooth` beside CVXPY, which compiles each problem once and solves it with Clarabel."""

from collections.abc import Iterator
from functools import partial

import cvxpy as cp
import numpy as np
from harness import Row, timed
from problems import batch_of

import prismless as pl
from prismless.methods import Batch, Sensing
from prismless.methods.families.penalised import TotalVariation
from prismless.methods.families.sparse_smooth import SparseSmooth

SPECTRA, PEER_SPECTRA, SNR_DB = 600, 12, 40


def rows() -> Iterator[Row]:
    sensing = Sensing.of(pl.instruments.thin_film())
    batch, bands = batch_of(sensing, SPECTRA, SNR_DB), sensing.instrument.bands
    noise = batch.noise[0]

    tv, x = TotalVariation(gap=1e-6), cp.Variable(bands, nonneg=True)
    penalty = noise**2 * (tv.penalty * cp.norm1(cp.diff(x)) + tv.ridge * cp.sum_squares(x) / 2)
    yield _row("tv", tv, sensing, batch, x, penalty)

    both = SparseSmooth()
    parts = both.parts(sensing)
    lines, continuum = cp.Variable(parts.atoms.shape[1], nonneg=True), cp.Variable(bands)
    penalty = both.penalty * parts.unit * noise * cp.sum(lines)
    penalty += both.strength * cp.sum_squares(cp.diff(continuum, both.order)) / 2
    yield _row("sparse_smooth", both, sensing, batch, parts.atoms @ lines + continuum, penalty)


def _row(
    name: str,
    method: pl.methods.Method,
    sensing: Sensing,
    batch: Batch,
    x: cp.Expression,
    penalty: cp.Expression,
) -> Row:
    reading = cp.Parameter(len(sensing.matrix))
    problem = cp.Problem(cp.Minimize(cp.sum_squares(sensing.matrix @ x - reading) / 2 + penalty))

    def peer(readings: np.ndarray) -> np.ndarray:
        spectra = []
        for reading.value in readings:
            problem.solve(cp.CLARABEL, tol_gap_rel=1e-6)
            spectra.append(x.value)
        return np.array(spectra)

    peer(batch.readings[:1])
    method.solver({}, sensing)(batch[:1])
    expected, theirs = timed(partial(peer, batch.readings[:PEER_SPECTRA]), 2)
    found, ours = timed(lambda: method.solver({}, sensing)(batch), 2)
    assert np.all(found.converged)
    difference = np.abs(found.spectrum[:PEER_SPECTRA] - expected).max() / expected.max()
    quality = f"spectra differ by at most {difference:.0e} of the peak"
    return Row(f"`{name}`, 36 x 350, a spectrum", "CVXPY", ours / SPECTRA, theirs / PEER_SPECTRA, quality, 50)
