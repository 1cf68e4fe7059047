"""Calibration of every entry: min |X Aᵀ − B|² + λ|M A|² + γ|N Aᵀ|² over A ≥ 0.

M and N take second differences along the channels and the bands, with 2 all along their diagonals.
"""

import numpy as np

from prismless.arrays.types import Floats
from prismless.solvers.differences import second_difference

_TOLERANCE = 1e-4
_MOST_STEPS = 400
_RELAXATION = 1.6


def roughness(size: int) -> Floats:
    """MᵀM."""
    difference = second_difference(size)
    return difference @ difference


class MatrixProblem:
    """The problem for one set of spectra and one γ, diagonalised so that each λ and B costs little."""

    def __init__(self, spectra: Floats, channel_modes: tuple[Floats, Floats], along_bands: float) -> None:
        self._spectra = spectra
        self._channel_values, self._channels = channel_modes
        values, self._bands = np.linalg.eigh(spectra.T @ spectra + along_bands * roughness(spectra.shape[1]))
        self._band_values = np.maximum(values, 1e-14 * values[-1])

    def unconstrained(self, readings: Floats, along_channels: float) -> Floats:
        return self._solve(readings.T @ self._spectra, along_channels, 0.0)

    def bounded(self, readings: Floats, along_channels: float, lowest: Floats) -> Floats:
        """The minimum over A ≥ `lowest`, by ADMM with balanced residuals."""
        pull = readings.T @ self._spectra
        matrix = np.maximum(self._solve(pull, along_channels, 0.0), lowest)
        dual, stiffness = np.zeros_like(matrix), float(np.median(self._band_values))
        for _ in range(_MOST_STEPS):
            free = self._solve(pull + stiffness * (matrix - dual), along_channels, stiffness)
            relaxed = matrix + _RELAXATION * (free - matrix) + dual
            previous, matrix = matrix, np.maximum(relaxed, lowest)
            dual = relaxed - matrix
            apart, moved = np.linalg.norm(free - matrix), np.linalg.norm(matrix - previous)
            if max(apart, moved) <= _TOLERANCE * np.linalg.norm(matrix):
                break
            factor = 1.5 if apart > 5 * moved else 1 / 1.5 if moved > 5 * apart else 1.0
            stiffness, dual = stiffness * factor, dual / factor
        return matrix

    def _solve(self, pull: Floats, along_channels: float, stiffness: float) -> Floats:
        curvature = along_channels * self._channel_values[:, None] + self._band_values + stiffness
        return self._channels @ (self._channels.T @ pull @ self._bands / curvature) @ self._bands.T


def projected_steps(
    start: Floats, spectra: Floats, readings: Floats, along_channels: float, along_bands: float, steps: int
) -> Floats:
    """Larsen's update: gradient steps of one over the sum of the three terms' Frobenius norms."""
    moment, pull = spectra.T @ spectra, readings.T @ spectra
    channels, bands = along_channels * roughness(len(start)), along_bands * roughness(start.shape[1])
    rate = 1 / sum(np.linalg.norm(term) for term in (moment, channels, bands))
    matrix = start
    for _ in range(steps):
        matrix = np.maximum(matrix - rate * (matrix @ (moment + bands) - pull + channels @ matrix), 0)
    return matrix
