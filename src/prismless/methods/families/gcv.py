"""A non-negative sum of Gaussians, with a ridge that generalised cross-validation picks for each reading."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat

from prismless.arrays.types import Floats
from prismless.instruments.instrument import Instrument
from prismless.methods.atoms import spaced_gaussians
from prismless.methods.contract import Batch, Estimate, Guess, Preset, Solver, State, Trial
from prismless.methods.dictionaries import DictionaryMethod
from prismless.methods.sensing import Sensing
from prismless.solvers.search import powers_of_ten

# Relative to the largest squared singular value.
_RIDGES = np.array(powers_of_ten(-11, 3, 8))
# Its time grows with the cube of the atoms, and the interior-point method's in proportion to them.
_MOST_FOR_ACTIVE_SET = 300


class GaussianGcv(DictionaryMethod):
    """The ridge minimises `|(I - H) y|² / (rows - inflation trace H)²`, for the hat matrix H without bounds.

    width: of the Gaussians, in bands.
    inflation: 1 is plain GCV, which with few channels often takes the noise for signal.
    """

    knobs: ClassVar[Mapping[str, Sequence[Any]]] = {
        "width": [2 ** (step / 2) for step in range(-2, 23)],
        "inflation": [1.0, 1.01, 1.05, 1.15, 1.4, 2.0, 3.0],
    }
    width: PositiveFloat = 16.0
    inflation: float = Field(default=1.15, ge=1, le=100)

    def atoms_for(self, state: State, instrument: Instrument) -> Floats:
        return spaced_gaussians(instrument.axis, self.width)

    def solver(self, state: State, sensing: Sensing) -> Solver:
        from prismless.solvers.banded import Banded
        from prismless.solvers.nonnegative import NonNegativeRidge

        atoms = self.atoms_for(state, sensing.instrument)
        matrix = sensing.matrix @ atoms
        variances, directions = np.linalg.eigh(matrix @ matrix.T)
        ridges = _RIDGES * (variances[-1] or 1)
        unfitted = ridges / (np.maximum(variances, 0)[:, None] + ridges)
        freedom = self.inflation * unfitted.sum(axis=0) - (self.inflation - 1) * len(matrix)
        ridges, scores = ridges[freedom > 0], np.square(unfitted / freedom)[:, freedom > 0]
        nonnegative = NonNegativeRidge(matrix) if atoms.shape[1] <= _MOST_FOR_ACTIVE_SET else None

        def solve(batch: Batch) -> Estimate:
            parts = batch.readings @ directions
            best = ridges[(np.square(parts) @ scores).argmin(axis=1)]
            if nonnegative:
                unbounded = parts / (variances + best[:, None]) @ directions.T @ matrix
                found = nonnegative(batch.readings, best, guess=unbounded)
            else:
                found = Banded(matrix)(batch.readings, best)
            return Estimate(found.x @ atoms.T, found.converged)

        return solve

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        return self.search_knobs(state, trial, width=Guess(self.width * trial.fineness))


PRESETS = {
    "gaussian_gcv": Preset(GaussianGcv, "Non-negative Gaussians, with a ridge chosen by cross-validation")
}
