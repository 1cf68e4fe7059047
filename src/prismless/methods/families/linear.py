"""The linear baselines: the pseudo-inverse and the linear minimum mean square error estimate."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveFloat

from prismless.arrays.rows import second_moment
from prismless.arrays.types import Floats
from prismless.methods.contract import Estimate, LinearMethod, Preset, Solver, State, Training, Trial
from prismless.methods.sensing import Sensing
from prismless.solvers.search import powers_of_ten, scan


class PseudoInverse(LinearMethod):
    """cutoff: singular values below this fraction of the largest are dropped."""

    knobs: ClassVar[Mapping[str, Sequence[Any]]] = {"cutoff": powers_of_ten(-6, 0, 4)[:-1]}
    cutoff: PositiveFloat = 10**-2.0

    def operator(self, state: State, sensing: Sensing, noise: float) -> Floats:
        left, gains, right = sensing.svd
        kept = gains > self.cutoff * gains[0]
        return (left[:, kept] / gains[kept]) @ right[kept]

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
        parts, batch = _diagonalise(state["moment"], trial.sensing.matrix), trial.batch

        def error(settings: dict[str, Any]) -> float:
            factor = settings.get("noise_factor", self.noise_factor)
            return trial.error(_estimate(parts, batch.readings, factor * batch.noise))

        return scan(error, self.free_knobs)

    def absorb(self, state: State, validation: Floats) -> State:
        count = state["count"] + len(validation)
        return {
            "moment": (state["moment"] * state["count"] + validation.T @ validation) / count,
            "count": count,
        }

    def operator(self, state: State, sensing: Sensing, noise: float) -> Floats:
        parts = _diagonalise(state["moment"], sensing.matrix)
        return _estimate(parts, np.eye(len(sensing.matrix)), np.array([self.noise_factor * noise]))

    def solver(self, state: State, sensing: Sensing) -> Solver:
        parts = _diagonalise(state["moment"], sensing.matrix)
        return lambda batch: Estimate(_estimate(parts, batch.readings, self.noise_factor * batch.noise))


def _diagonalise(moment: Floats, matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """The readings' variances and principal directions, and each direction's covariance with the spectrum."""
    variances, vectors = np.linalg.eigh(matrix @ moment @ matrix.T)
    return np.maximum(variances, 0), vectors, vectors.T @ matrix @ moment


def _estimate(parts: tuple[Floats, Floats, Floats], readings: Floats, noise: Floats) -> Floats:
    variances, vectors, cross = parts
    return (readings @ vectors / (variances + noise[:, None] ** 2)) @ cross


PRESETS = {
    "pinv": Preset(PseudoInverse, "Pseudo-inverse, with a tuned cutoff on the singular values"),
    "wiener": Preset(Wiener, "Linear minimum mean square error, from the examples' second moment"),
}
