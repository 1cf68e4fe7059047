"""The non-negative elastic net with a penalty on first differences."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from prismless.methods.contract import Batch, Estimate, Method, Preset, Solver, State, Trial
from prismless.methods.quick_tuning import TUNING_TOLERANCE, tune_quickly
from prismless.methods.sensing import Sensing
from prismless.solvers.differences import difference
from prismless.solvers.search import powers_of_ten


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
        from prismless.solvers.banded import rough_is_quicker

        method = (
            _Rough(**self.model_dump(exclude_unset=True)) if rough_is_quicker(trial.sensing.matrix) else self
        )
        return tune_quickly(method, state, trial, self.knobs, strength=(1000, 1))


class _Rough(ElasticD1):
    """The same problem, solved well enough for tuning by a method that needs no preparation."""

    def solver(self, state: State, sensing: Sensing) -> Solver:
        from prismless.solvers.banded import Banded, diagonals

        bands = (1 - self.l2) * diagonals(difference(sensing.instrument.bands, 1))
        bands[0] += self.l2
        solve = Banded(sensing.matrix, bands, self.l1, TUNING_TOLERANCE)
        return lambda batch: Estimate(solve(batch.readings, self.strength).x)


PRESETS = {"elastic_d1": Preset(ElasticD1, "Non-negative, with L1, L2 and first-difference penalties")}
