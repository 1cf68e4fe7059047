"""A spectrum as a few lines on a smooth continuum."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import PositiveFloat

from prismless.arrays.types import Floats
from prismless.methods.atoms import spaced_gaussians
from prismless.methods.contract import (
    Batch,
    Estimate,
    Guess,
    Method,
    Preset,
    Solver,
    State,
    Trial,
)
from prismless.methods.families.linear import Tikhonov
from prismless.methods.sensing import Sensing
from prismless.solvers.ridge import Ridge
from prismless.solvers.search import powers_of_ten

# Smaller penalties are lost in the rounding of the lasso's Gram matrix.
_LEAST_NOISE = 1e-5


class Parts(NamedTuple):
    """The best continuum is linear in what the lines leave, so the lines solve a lasso of their own."""

    atoms: Floats  # (band, line)
    seen: Floats  # (row, line)
    continuum: Ridge
    left: Floats  # takes readings to the part that the continuum would not explain
    unit: float


class SparseSmooth(Method):
    """Minimises `1/2 |A (G s + c) - y|² + τ |s|_1 + strength/2 |L c|²` over `s >= 0` and any c.

    width: of the Gaussian lines G, in bands. order: of the differences L.
    penalty: τ over the noise and the typical size of what the continuum leaves of a line's readings.
    """

    # The shapes are searched first, since the best penalties for the wrong ones lie in another valley.
    knobs: ClassVar[Mapping[str, Sequence[Any]]] = {
        "width": [2.0**step for step in range(-1, 11)],
        "order": [1, 2],
        "strength": powers_of_ten(-11, 9, 1),
        "penalty": powers_of_ten(-3, 4),
    }
    strength: PositiveFloat = 1.0
    penalty: PositiveFloat = 1.0
    width: PositiveFloat = 8.0
    order: Literal[1, 2] = 1

    def parts(self, sensing: Sensing) -> Parts:
        atoms = spaced_gaussians(sensing.instrument.axis, self.width)
        seen, smooth = sensing.matrix @ atoms, Tikhonov(order=self.order).ridge({}, sensing.matrix)
        left = smooth.directions * np.sqrt(self.strength / (smooth.variances + self.strength))
        return Parts(atoms, seen, smooth, left, np.linalg.norm(left.T @ seen) / np.sqrt(atoms.shape[1]))

    def solver(self, state: State, sensing: Sensing) -> Solver:
        from prismless.solvers.sparse import Lasso

        atoms, seen, smooth, left, unit = self.parts(sensing)
        lasso = Lasso(left.T @ seen, signed=False)

        def solve(batch: Batch) -> Estimate:
            lines = lasso(batch.readings @ left, self.penalty * unit * np.hypot(batch.noise, _LEAST_NOISE))
            continuum = smooth(batch.readings - lines.x @ seen.T, np.sqrt([self.strength]))
            return Estimate(lines.x @ atoms.T + continuum, lines.criterion <= 1e-3)

        return solve

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        strength, width = Guess(1e4 * trial.fineness**2, power=1), Guess(self.width * trial.fineness)
        return self.search_knobs(state, trial, strength=strength, width=width)


PRESETS = {"sparse_smooth": Preset(SparseSmooth, "Lines with an L1 penalty, on a smooth continuum")}
