"""The linear baselines: the pseudo-inverse and the linear minimum mean square error estimate."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveFloat

from prismless.arrays.types import Floats
from prismless.methods.contract import Batch, Estimate, LinearMethod, Preset, Solver, State, Training, Trial
from prismless.methods.noise_level import second_moment
from prismless.methods.sensing import Sensing


class PseudoInverse(LinearMethod):
    """cutoff: singular values below this fraction of the largest are dropped."""

    knobs: ClassVar[Mapping[str, Sequence[Any]]] = {
        "cutoff": [10 ** (step / 4) for step in range(-24, 0)],
    }
    cutoff: PositiveFloat = 10**-2.0

    def operator(self, state: State, sensing: Sensing, noise: float) -> Floats:
        return np.linalg.pinv(sensing.matrix, self.cutoff).T

    def solver(self, state: State, sensing: Sensing) -> Solver:
        operator = self.operator(state, sensing, 0.0)
        return lambda batch: Estimate(batch.readings @ operator)


class Wiener(LinearMethod):
    """The examples' second moment is the prior. noise_factor multiplies the stated noise."""

    needs_spectra: ClassVar[bool] = True
    knobs: ClassVar[Mapping[str, Sequence[Any]]] = {
        "noise_factor": [2 ** (step / 2) for step in range(-6, 33)]
    }
    noise_factor: PositiveFloat = 1.0

    def learn(self, training: Training) -> State:
        assert training.spectra is not None
        return {"moment": second_moment(training.spectra), "count": np.array(len(training.spectra))}

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        # Without noise the error is flat over decades of the factor, which would stop a local search.
        def error(factor: float) -> float:
            solve = self.model_copy(update={"noise_factor": factor}).solver(state, trial.sensing)
            return trial.error(solve(trial.batch).spectrum)

        if "noise_factor" in self.model_fields_set:
            return {}
        return {"noise_factor": min(self.knobs["noise_factor"], key=error)}

    def absorb(self, state: State, validation: Floats) -> State:
        count = state["count"] + len(validation)
        return {
            "moment": (state["moment"] * state["count"] + validation.T @ validation) / count,
            "count": count,
        }

    def operator(self, state: State, sensing: Sensing, noise: float) -> Floats:
        variances, vectors, cross = _diagonalise(state["moment"], sensing.matrix)
        return (vectors / (variances + (self.noise_factor * noise) ** 2)) @ cross

    def solver(self, state: State, sensing: Sensing) -> Solver:
        variances, vectors, cross = _diagonalise(state["moment"], sensing.matrix)

        def solve(batch: Batch) -> Estimate:
            noise = self.noise_factor * batch.noise[:, None]
            return Estimate((batch.readings @ vectors / (variances + noise**2)) @ cross)

        return solve


def _diagonalise(moment: Floats, matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """The readings' variances and principal directions, and each direction's covariance with the spectrum."""
    variances, vectors = np.linalg.eigh(matrix @ moment @ matrix.T)
    return np.maximum(variances, 0), vectors, vectors.T @ matrix @ moment


PRESETS = {
    "pinv": Preset(PseudoInverse, "Pseudo-inverse, with a tuned cutoff on the singular values"),
    "wiener": Preset(Wiener, "Linear minimum mean square error, from the examples' second moment"),
}
