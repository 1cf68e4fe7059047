"""`auto` without examples, in a batch and one reading a call, beside a loop over SciPy's NNLS."""

from collections.abc import Iterator

import numpy as np
from harness import Row, timed
from scipy.optimize import nnls

import prismless as pl
from prismless.arrays.rows import rms
from prismless.instruments.noise import simulate

COUNT, SNR_DB, REPEATS = 120, 50, 3
# The weights of the first differences, relative to the matrix's norm. The peer gets its best.
WEIGHTS = (0.01, 0.03, 0.1, 0.3, 1.0)
WEIGHED_ON = 16


def rows() -> Iterator[Row]:
    instrument = pl.instruments.thin_film()
    truth = pl.datasets.load("mixed_lines", instrument.axis, COUNT, seed=100)["spectrum"].values
    readings = simulate(instrument, truth, SNR_DB, np.random.default_rng(100))
    differences = np.linalg.norm(instrument.response, 2) * np.diff(np.eye(instrument.bands), axis=0)

    def error(spectra: np.ndarray) -> float:
        known = truth[: len(spectra)]
        return float(np.mean(rms(spectra - known) / rms(known)))

    def loop(weight: float, count: int) -> np.ndarray:
        matrix = np.vstack([instrument.response, weight * differences])
        padded = np.pad(readings[:count], ((0, 0), (0, len(differences))))
        return np.array([nnls(matrix, reading, maxiter=10_000)[0] for reading in padded])

    weight = min(WEIGHTS, key=lambda weight: error(loop(weight, WEIGHED_ON)))
    peer, theirs = timed(lambda: loop(weight, COUNT))
    model = pl.fit("auto", instrument)
    model.reconstruct(readings[0])
    ways = {
        "in a batch": (lambda: model.reconstruct(readings)["spectrum"].values, 12),
        "one reading a call": (lambda: [model.reconstruct(each)["spectrum"].values for each in readings], 5),
        "the same through `reconstruct_arrays`": (
            lambda: [model.reconstruct_arrays(each)["spectrum"] for each in readings],
            5,
        ),
    }
    for way, (work, target) in ways.items():
        spectra, ours = timed(work, REPEATS)
        quality = f"relative error {error(np.array(spectra)):.3f} against {error(peer):.3f}"
        peer_name = "SciPy's NNLS with first differences"
        yield Row(f"`auto`, 36 x 350, {way}", peer_name, ours / COUNT, theirs / COUNT, quality, target)
