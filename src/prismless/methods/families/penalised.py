"""Non-negative least squares with penalties on neighbouring bands: the elastic net, and total variation."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from prismless.arrays.types import Floats
from prismless.methods.contract import (
    TUNING_TOLERANCE,
    Batch,
    Estimate,
    Guess,
    Method,
    Preset,
    Solver,
    State,
    Trial,
)
from prismless.methods.sensing import Sensing
from prismless.solvers.differences import difference
from prismless.solvers.problem import TOLERANCE, Solution
from prismless.solvers.search import powers_of_ten


class ElasticD1(Method):
    """Minimises `1/2 |A x - y|² + strength (l1 |x|_1 + l2/2 |x|² + (1 - l2)/2 |D x|²)` over `x >= 0`."""

    gap: ClassVar[float] = TOLERANCE
    knobs: ClassVar[Mapping[str, Sequence[Any]]] = {
        "strength": powers_of_ten(-10, 5),
        "l1": [0.0, *powers_of_ten(-3, 2, 1)],
        "l2": [1e-8, *powers_of_ten(-4, 0, 1)],
    }
    strength: PositiveFloat = 1e-3
    l1: NonNegativeFloat = 0.0
    l2: Annotated[float, Field(ge=1e-8, le=1)] = 1e-8

    def solver(self, state: State, sensing: Sensing) -> Solver:
        from prismless.solvers.banded import Banded, beats_active_set, difference_bands

        matrix, count = sensing.matrix, sensing.instrument.bands
        if beats_active_set(matrix, self.gap):
            bands = self.l2 * difference_bands(count, 0) + (1 - self.l2) * difference_bands(count, 1)
            minimise: Callable[[Floats], Solution] = Banded(
                matrix, self.strength * bands, self.strength * self.l1, self.gap
            )
        else:
            minimise = self._by_active_set(matrix)

        def solve(batch: Batch) -> Estimate:
            found = minimise(batch.readings)
            return Estimate(found.x, found.converged)

        return solve

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        rough = _Rough(**self.model_dump(exclude_unset=True))
        return rough.search_knobs(state, trial, strength=Guess(1000 * trial.fineness**2, power=1))

    def _by_active_set(self, matrix: Floats) -> Callable[[Floats], Solution]:
        from prismless.solvers.nonnegative import NonNegative

        bands = matrix.shape[1]
        slope = difference(bands, 1)
        penalty = self.strength * (self.l2 * np.eye(bands) + (1 - self.l2) * slope.T @ slope)
        stacked = np.vstack([matrix, np.linalg.cholesky(penalty, upper=True)])
        # On x >= 0 the L1 term is linear, so it can be folded into the targets.
        shift = stacked @ np.linalg.solve(stacked.T @ stacked, np.full(bands, self.strength * self.l1))
        nonnegative = NonNegative(stacked)
        return lambda readings: nonnegative(np.pad(readings, ((0, 0), (0, bands))) - shift)


class _Rough(ElasticD1):
    """The same method, solved only as exactly as tuning needs."""

    gap: ClassVar[float] = TUNING_TOLERANCE


class TotalVariation(Method):
    """Minimises `1/2 |A x - y|² + noise² (penalty |D x|_1 + ridge/2 |x|²)` over `x >= 0`.

    gap: the relative duality gap at which the solver stops.
    """

    knobs: ClassVar[Mapping[str, Sequence[Any]]] = {
        "penalty": powers_of_ten(-3, 6),
        "ridge": powers_of_ten(-4, 6, 1),
    }
    penalty: PositiveFloat = 10.0
    ridge: NonNegativeFloat = 0.1
    gap: PositiveFloat = TUNING_TOLERANCE

    def solver(self, state: State, sensing: Sensing) -> Solver:
        from prismless.solvers.banded import total_variation

        def solve(batch: Batch) -> Estimate:
            penalties = self.penalty * batch.noise**2, self.ridge * batch.noise**2
            found = total_variation(sensing.matrix, batch.readings, *penalties, self.gap)
            return Estimate(found.x, found.converged)

        return solve


PRESETS = {
    "elastic_d1": Preset(ElasticD1, "Non-negative, with L1, L2 and first-difference penalties"),
    "tv": Preset(TotalVariation, "Non-negative, with penalties on total variation and on size"),
}
