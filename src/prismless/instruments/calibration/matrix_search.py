"""Larsen's matrix fit and its blend with the response fit, with open settings chosen on held-out groups."""

from itertools import product

import numpy as np

from prismless.arrays.types import Floats
from prismless.instruments.calibration.layered_fit import LayeredFit
from prismless.instruments.calibration.matrix_fit import MatrixProblem, projected_steps, roughness
from prismless.instruments.calibration.record import Settings
from prismless.instruments.pairs import Pairs

_BLENDS = (0.0, 0.25, 0.5, 0.75, 1.0)
_ALONG_CHANNELS = (0.0, 1e-4, 1e-2, 1.0)
_ALONG_BANDS = (1e-6, 1e-4, 1e-2, 1.0, 1e2, 1e4)


class MatrixSearch:
    """The matrix fit on weighted pairs. Background and offsets are those of the response fit."""

    def __init__(self, physical: LayeredFit, pairs: Pairs) -> None:
        self._physical, self._pairs = physical, pairs
        weighted = pairs.spectra * pairs.weights[:, None]
        # The spectra's mean curvature is 1, so that penalties have no units.
        self._weights = pairs.weights[:, None] / np.sqrt(np.sum(weighted**2) / weighted.shape[1])
        self._spectra = pairs.spectra * self._weights
        self._channel_modes = np.linalg.eigh(roughness(len(physical.matrix)))

    def _targets(self, response: Floats, background: Floats, anchored: bool) -> tuple[Floats, Floats]:
        """The matrix that the fit departs from, and the weighted readings that are left for it to explain."""
        pairs, anchor = self._pairs, response * anchored
        misses = pairs.visible(pairs.readings - pairs.spectra @ response.T - background)
        return anchor, misses * self._weights + self._spectra @ (response - anchor).T

    def best(self, settings: Settings) -> tuple[Settings, Floats]:
        """The open settings that predict held-out readings best, and those residuals. A ≥ 0 is left out."""
        pairs, given = self._pairs, settings.smoothness
        blends = (
            [1.0] if settings.fit == "matrix" else _BLENDS if settings.blend is None else [settings.blend]
        )
        anchors = [settings.anchored]
        if settings.anchored is None:
            anchors = [False] if settings.fit == "matrix" or settings.steps else [False, True]
        models, physical = self._physical.without_folds(), pairs.readings.copy()
        for held, model in zip(pairs.folds, models, strict=True):
            physical[held] = pairs[held].misses(model)
        best = (np.inf, settings, physical)
        for along_bands in given[1:] if given else _ALONG_BANDS:
            options = list(product(given[:1] if given else _ALONG_CHANNELS, map(bool, anchors)))
            changes = np.zeros((len(options), *physical.shape))
            for held, model in zip(pairs.folds, models, strict=True):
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
