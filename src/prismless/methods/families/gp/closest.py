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
from prismless.methods.noise_evidence import RATIOS, SENSOR_NOISE, NoiseEvidence, Scales, weigh

# A non-negative fit is made in this many of the strongest directions, which bounds its cost.
_FITTED_ROWS = 64
_FITTED_BANDS = 1024
# With more rows the fit is dear, and gains under 2% unless the Gaussian priors find more than usual noise.
_FEW_ROWS = 24
_USUAL_NOISE = 2 * SENSOR_NOISE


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


def starting_scales(evidence: NoiseEvidence, fit: NonNegativeFit | None, batch: Batch) -> Scales:
    """What the Gaussian priors say of each reading, with the fit's say where there is doubt."""
    size, density = evidence.likeliest_sizes(batch.readings)
    scales = weigh(batch, size, density)
    doubted = ~scales.as_expected | (np.isinf(batch.noise_spread) & (scales.noise > _USUAL_NOISE))
    doubted |= batch.readings.shape[1] <= _FEW_ROWS
    if fit is None or not doubted.any():
        return scales
    squares, freedom = (each[:, None, None] for each in fit(batch.readings[doubted])[:2])
    variance = RATIOS**2 * size[doubted]
    density[doubted] -= 0.5 * (freedom * np.log(variance + NOISE_FLOOR**2) + squares / variance)
    return replace(weigh(batch, size, density), evidence=scales.evidence)
