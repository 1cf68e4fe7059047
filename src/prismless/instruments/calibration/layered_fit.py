"""The matrix that a fit of layers gives, and its check on held-out groups."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from prismless.arrays.types import Floats
from prismless.instruments.calibration.linearised import DARK, Linearised
from prismless.instruments.calibration.regression import ENTRIES, Design, Posterior, Regression, Variances
from prismless.solvers.search import climb

_SHRINKAGE = (1.0, 0.1, 0.01, 0.0)


@dataclass(frozen=True, eq=False)
class LayeredFit:
    point: Linearised
    posterior: Posterior

    @property
    def regression(self) -> Regression:
        return self.posterior.regression

    @cached_property
    def values(self) -> dict[str, Floats]:
        """The change of each layer that was fitted, but for the free entries, as a Device takes it."""
        point, names = self.point, self.regression.design.names
        return {
            name: size * self.posterior.values[slice(None) if point.is_own(name) else 0, names == name]
            for name, size in point.typical.items()
            if self.posterior.variances.layers.get(name)
        }

    @property
    def changes(self) -> dict[str, Any]:
        kept = {name: value for name, value in self.point.changes.items() if name not in self.point.typical}
        return kept | {name: value for name, value in self.values.items() if name != DARK}

    @cached_property
    def entries(self) -> Floats:
        """(channel, band + 1) the change of the free entries."""
        if self.regression.free is None:
            return 0 * self.point.matrix
        return self.posterior.dual @ self.regression.free.spread

    @cached_property
    def matrix(self) -> Floats:
        point, names, matrix = self.point, self.regression.design.names, self.point.matrix + self.entries
        for name, slopes in point.slopes.items():
            values = self.posterior.values[:, names == name] if name in names else 0
            matrix = matrix + np.einsum("ct,tcb->cb", values - point.start[name], slopes)
        return matrix

    @cached_property
    def _folds(self) -> list[tuple[Regression, Design]]:
        design, free = self.point.design.only(self.regression.design.names), self.regression.free
        return [
            (Regression(design[~held], free and free[~held]), design[held]) for held in self.point.pairs.folds
        ]

    def _held_out(self, variances: Variances) -> Floats:
        residuals = np.empty_like(self.point.pairs.readings)
        for held, (regression, design) in zip(self.point.pairs.folds, self._folds, strict=True):
            residuals[held] = Posterior(regression, variances).misses(design)
        return self.point.visible(residuals / self.point.weights[:, None])

    def without_folds(self) -> list[Floats]:
        """The matrix as it is fitted without each fold."""
        variances = self.posterior.variances
        return [LayeredFit(self.point, Posterior(each, variances)).matrix for each, _ in self._folds]

    def checked(self) -> tuple[LayeredFit, Floats]:
        """The fit with its layers shrunk as far as held-out groups ask, and the residuals of those groups."""
        found, free = self.posterior.variances, self.regression.free is not None
        # With free entries each try costs more, so the other layers shrink together.
        knob = {name: "others" if free and name != ENTRIES else name for name in found.layers}
        knobs: dict[str, Any] = dict.fromkeys(reversed(knob.values()), _SHRINKAGE)
        if not self.point.known:
            knobs[ENTRIES] = (10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 1e-3)

        def shrunk(factors: dict[str, float]) -> Variances:
            layers = {name: size * factors[knob[name]] for name, size in found.layers.items()}
            return replace(found, layers={name: size for name, size in layers.items() if size})

        def error(factors: dict[str, float]) -> float:
            # Each departure from the evidence must gain half a per cent, or chance would choose it.
            departures = sum(factor != 1 for factor in factors.values())
            return self.point.pairs.error(self._held_out(shrunk(factors))) * (1 + 0.005 * departures)

        best = shrunk(climb(error, knobs, dict.fromkeys(knobs, 1.0)))
        return replace(self, posterior=Posterior(self.regression, best)), self._held_out(best)
