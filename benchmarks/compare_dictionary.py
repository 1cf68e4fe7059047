"""Online dictionary learning: the time to reach the objective that SPAMS reaches."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import spams
from harness import Row, timed

import prismless as pl
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.types import Floats

ATOMS = 350
PENALTY = 0.03
MOST_PASSES = 10


def rows() -> Iterator[Row]:
    spectra = pl.datasets.load("gaussian", SpectralAxis(np.arange(500.0, 850)), 8000).spectrum.values
    spectra = spectra / np.linalg.norm(spectra, axis=1, keepdims=True)
    spectra[spectra < 1e-30] = 0  # subnormal products would slow the peer down

    def objective(dictionary: Floats) -> float:
        codes = pl.solvers.lasso(dictionary, spectra, PENALTY).x
        misfit = np.square(spectra - codes @ dictionary.T).sum() / 2
        return (misfit + PENALTY * np.abs(codes).sum()) / len(spectra)

    pl.solvers.learn_dictionary(spectra[:4], 2, PENALTY)
    train = partial(spams.trainDL, np.asfortranarray(spectra.T), K=ATOMS, lambda1=PENALTY, numThreads=1)
    dictionary, theirs = timed(partial(train, iter=100, batchsize=512, verbose=False))
    goal = objective(dictionary)
    for passes in range(1, MOST_PASSES + 1):
        learned, ours = timed(partial(pl.solvers.learn_dictionary, spectra, ATOMS, PENALTY, "odl", passes))
        if (reached := objective(learned.x)) <= goal:
            break
    quality = f"objective {reached:.5f} in {passes} passes, against {goal:.5f} in 100 batches of 512"
    yield Row("dictionary of 350 atoms from 8000 x 350", "SPAMS `trainDL`", ours, theirs, quality, 2)
