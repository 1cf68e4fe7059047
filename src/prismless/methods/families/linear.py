"""The linear baselines: the pseudo-inverse, Tikhonov regularisation and the Wiener estimate."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat

from prismless.arrays.rows import second_moment
from prismless.arrays.types import Floats
from prismless.methods.contract import Estimate, LinearMethod, Preset, Solver, State, Training, Trial
from prismless.methods.sensing import Sensing
from prismless.solvers.ridge import Ridge
from prismless.solvers.search import powers_of_ten, scan

# Scaling the unpenalised directions up by this leaves them all but free.
_FREE = 1e4
# Closed forms give nearly the same score on every machine, so `compare` can be strict.
_ROUNDING = 0.001


class PseudoInverse(LinearMethod):
    """`x = pinv(A) y`, without the singular values below `cutoff` times the largest."""

    score_tolerance: ClassVar[float] = _ROUNDING
    knobs: ClassVar[Mapping[str, Sequence[Any]]] = {"cutoff": powers_of_ten(-6, 0, 4)[:-1]}
    cutoff: PositiveFloat = 10**-2.0

    def operator(self, state: State, sensing: Sensing, noise: float) -> Floats:
        left, gains, right = sensing.svd
        kept = gains > self.cutoff * gains[0]
        return (left[:, kept] / gains[kept]) @ right[kept]

    def solver(self, state: State, sensing: Sensing) -> Solver:
        operator = self.operator(state, sensing, 0.0)
        return lambda batch: Estimate(batch.readings @ operator)

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        """Try every cutoff: the error is flat between singular values, which would stop a local search."""

        def error(settings: dict[str, Any]) -> float:
            operator = self.model_copy(update=settings).operator(state, trial.sensing, 0.0)
            return trial.error(trial.batch.readings @ operator)

        return scan(error, self.free_knobs)


class Damped(LinearMethod):
    """A Ridge that is damped in proportion to the noise, by the setting that `damping` names."""

    score_tolerance: ClassVar[float] = _ROUNDING
    damping: ClassVar[str]

    @abstractmethod
    def ridge(self, state: State, matrix: Floats) -> Ridge: ...

    def operator(self, state: State, sensing: Sensing, noise: float) -> Floats:
        damping = np.array([getattr(self, self.damping) * noise])
        return self.ridge(state, sensing.matrix)(np.eye(len(sensing.matrix)), damping)

    def solver(self, state: State, sensing: Sensing) -> Solver:
        ridge, factor = self.ridge(state, sensing.matrix), getattr(self, self.damping)
        return lambda batch: Estimate(ridge(batch.readings, factor * batch.noise))

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        """Without noise the error is flat over decades of damping, so the whole grid is tried."""
        ridges: dict[tuple[Any, ...], Ridge] = {}

        def error(settings: dict[str, Any]) -> float:
            tried = self.model_copy(update=settings)
            if (form := tuple(value for name, value in tried if name != self.damping)) not in ridges:
                ridges[form] = tried.ridge(state, trial.sensing.matrix)
            damping = getattr(tried, self.damping) * trial.batch.noise
            return trial.error(ridges[form](trial.batch.readings, damping))

        return scan(error, self.free_knobs)


class Tikhonov(Damped):
    """Minimises `|A x - y|² + (weight noise)² |L x|²`, where L takes differences of the given order."""

    damping: ClassVar[str] = "weight"
    knobs: ClassVar[Mapping[str, Sequence[Any]]] = {"weight": powers_of_ten(-2, 7, 4), "order": [0, 1, 2]}
    weight: PositiveFloat = 10.0
    order: Literal[0, 1, 2] = 1

    def ridge(self, state: State, matrix: Floats) -> Ridge:
        """From the SVD of the problem in the differences, which running sums turn back into a spectrum."""
        scale = np.where(np.arange(matrix.shape[1]) < self.order, _FREE, 1)
        for _ in range(self.order):
            matrix = np.cumsum(matrix[:, ::-1], axis=1)[:, ::-1]
        left, gains, right = np.linalg.svd(matrix * scale, full_matrices=False)
        cross = gains[:, None] * right * scale
        for _ in range(self.order):
            cross = np.cumsum(cross, axis=1)
        return Ridge(left, gains**2, cross)


class Wiener(Damped):
    """`x = C A' (A C A' + (noise_factor noise)² I)^-1 y`, where C is the examples' second moment."""

    needs_spectra: ClassVar[bool] = True
    damping: ClassVar[str] = "noise_factor"
    knobs: ClassVar[Mapping[str, Sequence[Any]]] = {
        "noise_factor": [2 ** (step / 2) for step in range(-6, 33)]
    }
    noise_factor: PositiveFloat = 1.0

    def learn(self, training: Training) -> State:
        assert training.spectra is not None
        return {"moment": second_moment(training.spectra), "count": np.array(len(training.spectra))}

    def absorb(self, state: State, training: Training) -> State:
        validation = training.validation
        count = state["count"] + len(validation)
        return {
            "moment": (state["moment"] * state["count"] + validation.T @ validation) / count,
            "count": count,
        }

    def ridge(self, state: State, matrix: Floats) -> Ridge:
        cross = matrix @ state["moment"]
        return Ridge.of(cross @ matrix.T, cross)


PRESETS = {
    "pinv": Preset(PseudoInverse, "Pseudo-inverse, with a tuned cutoff on the singular values"),
    "tikhonov": Preset(Tikhonov, "Least squares with a penalty on size, slope or curvature"),
    "wiener": Preset(Wiener, "Linear minimum mean square error, from the examples' second moment"),
}
