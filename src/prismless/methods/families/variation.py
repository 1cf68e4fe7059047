"""Total variation with a ridge, which favours spectra made of flat pieces."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from pydantic import NonNegativeFloat, PositiveFloat

from prismless.methods.contract import (
    TUNING_TOLERANCE,
    Batch,
    Estimate,
    Method,
    Preset,
    Solver,
    State,
)
from prismless.methods.sensing import Sensing
from prismless.solvers.search import powers_of_ten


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


PRESETS = {"tv": Preset(TotalVariation, "Non-negative, with penalties on total variation and on size")}
