"""The non-negative elastic net with a penalty on first differences."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from prismless.methods.contract import Batch, Estimate, Method, Preset, Solver, State, Trial
from prismless.methods.quick_tuning import tune_quickly
from prismless.methods.sensing import Sensing
from prismless.solvers.differences import difference
from prismless.solvers.search import powers_of_ten

_TUNING_PAIRS = 48


class ElasticD1(Method):
    """Minimises `1/2 |A x - y|² + strength (l1 |x|_1 + l2/2 |x|² + (1 - l2)/2 |D x|²)` over `x >= 0`."""

    knobs: ClassVar[Mapping[str, Sequence[Any]]] = {
        "strength": powers_of_ten(-10, 5),
        "l1": [0.0, *powers_of_ten(-3, 2, 1)],
        "l2": [1e-8, *powers_of_ten(-4, 0, 1)],
    }
    strength: PositiveFloat = 1e-3
    l1: NonNegativeFloat = 0.0
    l2: Annotated[float, Field(ge=1e-8, le=1)] = 1e-8

    def solver(self, state: State, sensing: Sensing) -> Solver:
        from prismless.solvers.nonnegative import NonNegative

        bands = sensing.instrument.bands
        slope = difference(bands, 1)
        penalty = self.strength * (self.l2 * np.eye(bands) + (1 - self.l2) * slope.T @ slope)
        stacked = np.vstack([sensing.matrix, np.linalg.cholesky(penalty, upper=True)])
        # On x >= 0 the L1 term is linear, so it can be folded into the targets.
        shift = stacked @ np.linalg.solve(stacked.T @ stacked, np.full(bands, self.strength * self.l1))
        nonnegative = NonNegative(stacked)

        def solve(batch: Batch) -> Estimate:
            found = nonnegative(np.pad(batch.readings, ((0, 0), (0, bands))) - shift)
            return Estimate(found.x, found.converged)

        return solve

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        near = {"strength": 1000 * float(np.median(trial.batch.noise)) ** 2}
        return tune_quickly(self, state, trial, _TUNING_PAIRS, self.knobs, near)


PRESETS = {"elastic_d1": Preset(ElasticD1, "Non-negative, with L1, L2 and first-difference penalties")}
