"""Tikhonov regularisation: least squares with a penalty on the spectrum or on its differences."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat

from prismless.arrays.types import Floats
from prismless.methods.contract import Estimate, LinearMethod, Preset, Solver, State, Trial
from prismless.methods.sensing import Sensing
from prismless.solvers.search import powers_of_ten, scan

# Scaling the unpenalised directions up by this leaves them all but free.
_FREE = 1e4

Decomposition = tuple[Floats, Floats, Floats]


class Tikhonov(LinearMethod):
    """Minimises `|A x - y|² + (weight noise)² |L x|²`, where L takes differences of the given order."""

    knobs: ClassVar[Mapping[str, Sequence[Any]]] = {"weight": powers_of_ten(-2, 7, 4), "order": [0, 1, 2]}
    weight: PositiveFloat = 10.0
    order: Literal[0, 1, 2] = 1

    def operator(self, state: State, sensing: Sensing, noise: float) -> Floats:
        parts = _decompose(sensing.matrix, self.order)
        return _apply(parts, np.eye(len(sensing.matrix)), np.array([self.weight * noise]))

    def solver(self, state: State, sensing: Sensing) -> Solver:
        parts = _decompose(sensing.matrix, self.order)
        return lambda batch: Estimate(_apply(parts, batch.readings, self.weight * batch.noise))

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        """Each order has its own best weight, so the whole grid is tried."""
        parts, batch = cache(lambda order: _decompose(trial.sensing.matrix, order)), trial.batch

        def error(settings: dict[str, Any]) -> float:
            tried = self.model_copy(update=settings)
            return trial.error(_apply(parts(tried.order), batch.readings, tried.weight * batch.noise))

        return scan(error, self.free_knobs)


def _decompose(matrix: Floats, order: int) -> Decomposition:
    """The SVD of the problem in the differences, which running sums turn back into a spectrum."""
    scale = np.where(np.arange(matrix.shape[1]) < order, _FREE, 1)
    for _ in range(order):
        matrix = np.cumsum(matrix[:, ::-1], axis=1)[:, ::-1]
    left, gains, right = np.linalg.svd(matrix * scale, full_matrices=False)
    right = right * scale
    for _ in range(order):
        right = np.cumsum(right, axis=1)
    return left, gains, right


def _apply(parts: Decomposition, readings: Floats, damping: Floats) -> Floats:
    left, gains, right = parts
    return (readings @ left * gains / (gains**2 + damping[:, None] ** 2)) @ right


PRESETS = {"tikhonov": Preset(Tikhonov, "Least squares with a penalty on size, slope or curvature")}
