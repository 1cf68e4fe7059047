"""The closest non-negative fit to a reading, and what it says of the noise.

Unlike that fit, a Gaussian prior takes sharp lines for noise, and noise for negative light.
"""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from prismless.arrays.rows import evenly
from prismless.arrays.types import Floats
from prismless.methods.contract import NOISE_FLOOR, Batch
from prismless.methods.noise_evidence import RATIOS, NoiseEvidence, Scales, weigh

# A non-negative fit is made in this many of the strongest directions, which bounds its cost.
_FITTED_ROWS = 64
_FITTED_BANDS = 1024


class NonNegativeFit:
    """The least that any non-negative spectrum leaves of a reading."""

    def __init__(self, matrix: Floats) -> None:
        self._matrix, self._bands = matrix, evenly(matrix.shape[1], _FITTED_BANDS)

    @cached_property
    def _reduced(self) -> tuple[Floats, Floats]:
        directions = np.linalg.eigh(self._matrix @ self._matrix.T)[1][:, -_FITTED_ROWS:]
        return directions, directions.T @ self._matrix[:, self._bands]

    def __call__(self, readings: Floats) -> tuple[Floats, Floats, Floats]:
        """Each reading's squared residual, the degrees of freedom that the fit leaves, and its spectrum."""
        from scipy.optimize import nnls

        (directions, matrix), found = self._reduced, np.zeros((2, len(readings)))
        spectra = np.zeros((len(readings), self._matrix.shape[1]))
        for sample, reading in enumerate(readings @ directions):
            # Out of steps, a fit leaves no degrees of freedom, which is no evidence.
            with suppress(RuntimeError):
                spectra[sample, self._bands], residual = nnls(matrix, reading, maxiter=30 * len(matrix))
                found[:, sample] = residual**2, len(matrix) - np.count_nonzero(spectra[sample])
        return found[0], found[1], spectra


def scales_with_fit(evidence: NoiseEvidence, fit: NonNegativeFit, batch: Batch) -> tuple[Scales, Floats]:
    """What the Gaussian priors and the fit say together, and the fit's spectra."""
    size, density = evidence.likeliest_sizes(batch.readings)
    squares, freedom, closest = fit(batch.readings)
    variance = RATIOS**2 * size
    squares, freedom = squares[:, None, None], freedom[:, None, None]
    fitting = -0.5 * (freedom * np.log(variance + NOISE_FLOOR**2) + squares / variance)
    scales = weigh(batch, size, density + fitting)
    return replace(scales, evidence=weigh(batch, size, density).evidence), closest
