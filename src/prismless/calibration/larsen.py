"""Larsen's fit of every entry, and its blend with the fit of the response.

The matrix fit minimises |X Aᵀ − B|² + λ|M A|² + γ|N Aᵀ|² over A ≥ 0, for spectra X and readings B. M and N
take second differences along the channels and the bands, with 2 all along their diagonals.
"""

from itertools import product

import numpy as np

from prismless.arrays.types import Floats
from prismless.calibration.model import Fit
from prismless.calibration.record import Settings
from prismless.calibration.search import HeldOut
from prismless.solvers.differences import second_difference

# What held-out groups choose from: the share of the matrix fit, λ and γ.
_BLENDS = (0.0, 0.25, 0.5, 0.75, 1.0)
_ALONG_CHANNELS = (0.0, 1e-4, 1e-2, 1.0)
_ALONG_BANDS = (1e-6, 1e-4, 1e-2, 1.0, 1e2, 1e4)
# For ADMM, after Boyd et al., "Distributed optimization and statistical learning" (2011), section 3.4.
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
        moments = readings.T @ self._spectra
        matrix = np.maximum(self._solve(moments, along_channels, 0.0), lowest)
        dual, stiffness = np.zeros_like(matrix), float(np.median(self._band_values))
        for _ in range(_MOST_STEPS):
            free = self._solve(moments + stiffness * (matrix - dual), along_channels, stiffness)
            relaxed = matrix + _RELAXATION * (free - matrix) + dual
            previous, matrix = matrix, np.maximum(relaxed, lowest)
            dual = relaxed - matrix
            apart, moved = np.linalg.norm(free - matrix), np.linalg.norm(matrix - previous)
            if max(apart, moved) <= _TOLERANCE * np.linalg.norm(matrix):
                break
            factor = 1.5 if apart > 5 * moved else 1 / 1.5 if moved > 5 * apart else 1.0
            stiffness, dual = stiffness * factor, dual / factor
        return matrix

    def _solve(self, moments: Floats, along_channels: float, stiffness: float) -> Floats:
        curvature = along_channels * self._channel_values[:, None] + self._band_values + stiffness
        return self._channels @ (self._channels.T @ moments @ self._bands / curvature) @ self._bands.T


def projected_steps(
    start: Floats, spectra: Floats, readings: Floats, along_channels: float, along_bands: float, steps: int
) -> Floats:
    """Larsen's update: gradient steps of one over the sum of the three terms' Frobenius norms."""
    gram, moments = spectra.T @ spectra, readings.T @ spectra
    channels, bands = along_channels * roughness(len(start)), along_bands * roughness(start.shape[1])
    rate = 1 / sum(np.linalg.norm(term) for term in (gram, channels, bands))
    matrix = start
    for _ in range(steps):
        matrix = np.maximum(matrix - rate * (matrix @ (gram + bands) - moments + channels @ matrix), 0)
    return matrix


class MatrixSearch:
    """The matrix fit on weighted pairs. Background and offsets are those of the response fit."""

    def __init__(self, physical: Fit) -> None:
        pairs = physical.point.given
        self._physical, self._pairs = physical, pairs
        weighted = pairs.spectra * pairs.weights[:, None]
        # The spectra's mean curvature is 1, so that penalties have no units.
        self._weights = pairs.weights[:, None] / np.sqrt(np.sum(weighted**2) / weighted.shape[1])
        self._spectra = pairs.spectra * self._weights
        self._channel_modes = np.linalg.eigh(roughness(len(physical.matrix)))

    def _targets(self, response: Floats, background: Floats, anchored: bool) -> tuple[Floats, Floats]:
        """The matrix that the fit departs from, and the weighted readings that are left for it to explain."""
        pairs, anchor = self._pairs, response * anchored
        left = pairs.visible(pairs.readings - pairs.spectra @ response.T - background)
        return anchor, left * self._weights + self._spectra @ (response - anchor).T

    def best(self, settings: Settings) -> tuple[Settings, Floats]:
        """The open settings that predict held-out readings best, and those residuals. A ≥ 0 is left out."""
        pairs, given = self._pairs, settings.smoothness
        blends = (
            [1.0] if settings.fit == "matrix" else _BLENDS if settings.blend is None else [settings.blend]
        )
        anchors = [settings.anchored]
        if settings.anchored is None:
            anchors = [False] if settings.fit == "matrix" or settings.steps else [False, True]
        held_out, physical = HeldOut(self._physical, pairs.groups), pairs.readings.copy()
        models = [each.matrix for each in held_out.fits(self._physical.posterior.variances)]
        for held, model in zip(held_out.folds, models, strict=True):
            physical[held] = pairs[held].residuals(model)
        best = (np.inf, settings, physical)
        for along_bands in given[1:] if given else _ALONG_BANDS:
            options = list(product(given[:1] if given else _ALONG_CHANNELS, map(bool, anchors)))
            changes = np.zeros((len(options), *physical.shape))
            for held, model in zip(held_out.folds, models, strict=True):
                problem = MatrixProblem(self._spectra[~held], self._channel_modes, along_bands)
                for change, (along_channels, anchored) in zip(changes, options, strict=True):
                    anchor, targets = self._targets(model[:, :-1], model[:, -1], anchored)
                    matrix = anchor + problem.unconstrained(targets[~held], along_channels)
                    change[held] = pairs.spectra[held] @ (matrix - model[:, :-1]).T
            for (change, (along_channels, anchored)), blend in product(
                zip(changes, options, strict=True), blends
            ):
                if (error := pairs.error(residuals := physical - blend * change)) < best[0]:
                    chosen = {
                        "blend": blend,
                        "smoothness": (along_channels, along_bands),
                        "anchored": anchored,
                    }
                    best = (error, settings.model_copy(update=chosen), residuals)
        return best[1:]

    def response(self, settings: Settings) -> Floats:
        assert settings.smoothness is not None and settings.blend is not None
        start, (along_channels, along_bands) = self._physical.matrix[:, :-1], settings.smoothness
        anchor, targets = self._targets(start, self._physical.matrix[:, -1], bool(settings.anchored))
        if settings.steps:
            matrix = projected_steps(
                start, self._spectra, targets, along_channels, along_bands, settings.steps
            )
        else:
            # A device with differential channels has a response of both signs.
            lowest = -anchor - (np.inf if start.min() < 0 else 0)
            problem = MatrixProblem(self._spectra, self._channel_modes, along_bands)
            matrix = anchor + problem.bounded(targets, along_channels, lowest)
        return (1 - settings.blend) * start + settings.blend * matrix
