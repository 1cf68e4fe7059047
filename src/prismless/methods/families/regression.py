"""Regression from readings to spectra, linear or with a Gaussian kernel, on real pairs or simulated ones."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from prismless.arrays.groups import deal
from prismless.arrays.rows import evenly, rms
from prismless.arrays.types import Floats
from prismless.instruments.whitening import covariance_power
from prismless.methods.contract import (
    Batch,
    Estimate,
    Guess,
    Method,
    Pairs,
    Preset,
    Solver,
    State,
    Training,
    Trial,
)
from prismless.methods.sensing import Sensing
from prismless.solvers.ridge import CrossValidation, Kernel, KernelRidge
from prismless.solvers.search import climb, powers_of_ten

# Cross-validation takes the cube of the pairs. The kernel's shape is searched on this many of them, and the
# ridge for the best shape is then validated on more.
_MOST_SEARCHED, _MOST_VALIDATED = 400, 1000
_MOST_DIRECTIONS = 64
_MOST_FOLDS = 10


class Regression(Method):
    """Ridge regression from readings to spectra.

    With real pairs, settings are chosen by cross-validation. Without them, the pairs are the
    examples and their exact readings, and the ridge stands in for the noise.

    whitening, intercept: as in `solvers.ridge.Kernel`.
    pairs: the most pairs to learn from.
    """

    needs_spectra: ClassVar[bool] = True
    learns_from_readings: ClassVar[bool] = True
    knobs: ClassVar[Mapping[str, Sequence[Any]]] = {
        "ridge": powers_of_ten(-10, 4),
        "whitening": [0.0, 0.25, 0.5, 0.75, 1.0],
        "intercept": [False, True],
    }
    ridge: PositiveFloat = 1e-3
    whitening: float = Field(default=0.0, ge=0, le=1)
    intercept: bool = True
    pairs: PositiveInt = 8000

    @property
    def kernel(self) -> Kernel:
        return Kernel(**self.model_dump(include=set(Kernel._fields)))

    def learn(self, training: Training) -> State:
        if training.readings is None:
            return self.remember(training.train_set)
        state, instrument = self.remember(training.train_set), training.sensing.instrument
        if instrument.calibration and instrument.origin is None:
            # The matrix came from these pairs alone. Its noise covariance plays down the directions in which
            # a linear map errs, and those are the ones to learn here.
            state["unwhitened"] = np.array(True)
        chosen = self.cross_validate(training.all_pairs, _metric(state, training.sensing), training.seed)
        return state | {f"chosen.{name}": np.array(value) for name, value in chosen.items()}

    def absorb(self, state: State, training: Training) -> State:
        return state | self.remember(training.all_pairs)

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        if "readings" in state:
            return {name: state[f"chosen.{name}"].item() for name in self.free_knobs}
        # Simulated noise is white already, so `whitening` is fixed, as if the user had given it.
        fixed = self.model_copy(update={"whitening": self.whitening})
        return fixed.search_knobs(state, trial, ridge=Guess(len(state["spectra"]), power=1))

    def solver(self, state: State, sensing: Sensing) -> Solver:
        spectra = state["spectra"]
        if "readings" in state:
            readings = state["readings"] if sensing.kept is None else state["readings"] @ sensing.kept.T
            metric, sizes = _metric(state, sensing), size_range(readings)
            fitted = KernelRidge(readings @ metric, spectra, self.kernel, self.ridge)
            return lambda batch: Estimate(at_known_sizes(lambda rows: fitted(rows @ metric), batch, sizes))
        # Examples come at any scale, so only shapes are learned. Those that are hardly seen count for little.
        readings = spectra @ sensing.matrix.T
        size = rms(readings)[:, None] + 1e-12
        seen = size[:, 0] / rms(spectra)
        ridges = self.ridge * np.square(np.median(seen) / seen)
        predict = KernelRidge(readings / size, spectra / size, self.kernel, ridges)
        return lambda batch: Estimate(predict(batch.readings))

    def remember(self, pairs: Pairs) -> State:
        """The state that holds these pairs, or an even choice of them if there are too many."""
        kept = pairs[evenly(len(pairs), self.pairs)]
        return {"spectra": kept.spectra} | ({} if kept.readings is None else {"readings": kept.readings})

    def cross_validate(self, pairs: Pairs, metric: Floats, seed: int) -> dict[str, Any]:
        """The free settings with which real pairs are predicted best from the others.

        Later samples may be of new materials or of known ones, so the errors of held-out groups and of
        held-out single spectra are added.
        """
        assert pairs.readings is not None
        rows = evenly(len(pairs.spectra), _MOST_VALIDATED)
        readings, groups = pairs.readings[rows] @ metric, pairs.groups[rows]
        singles = np.unique(pairs.spectra[rows], axis=0, return_inverse=True)[1]
        labels = [groups, singles] if len(set(singles)) > len(set(groups)) else [groups]
        splits = [deal(each, _MOST_FOLDS, seed) for each in labels]
        # Errors have the same size along the spectra's principal directions, of which few matter.
        left, sizes, _ = np.linalg.svd(pairs.spectra[rows], full_matrices=False)
        spectra = (left * sizes)[:, :_MOST_DIRECTIONS]
        forms, last = self.free_knobs, {"ridge": self.ridge}
        ridges = {"ridge": forms.pop("ridge", [self.ridge])}

        @cache
        def best_ridge(kernel: Kernel, count: int) -> tuple[float, dict[str, Any]]:
            some = evenly(len(rows), count)
            validation = CrossValidation(readings[some], spectra[some], kernel)
            error = cache(lambda ridge: sum(validation.error(folds[some], ridge) for folds in splits))
            last.update(climb(lambda settings: error(settings["ridge"]), ridges, last))
            return error(last["ridge"]), dict(last)

        few = min(len(rows), _MOST_SEARCHED)
        form = climb(lambda form: best_ridge(self.kernel._replace(**form), few)[0], forms, dict(self), 0.02)
        return form | best_ridge(self.kernel._replace(**form), len(rows))[1]


class KernelRegression(Regression):
    """Regression with a Gaussian kernel, whose `length` is in standard deviations of the readings."""

    knobs: ClassVar[Mapping[str, Sequence[Any]]] = {
        **Regression.knobs,
        "length": [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 64.0, 256.0],
    }
    length: PositiveFloat = 8.0
    pairs: PositiveInt = 1000


def _metric(state: State, sensing: Sensing) -> Floats:
    """The identity, or the matrix that restores the distances in the device's own channels."""
    if "unwhitened" not in state:
        return np.eye(len(sensing.matrix))
    return covariance_power(sensing.projection @ sensing.projection.T, -0.5)


def size_range(readings: Floats) -> Floats:
    """The root mean squares between which a map that was learned from these readings is trusted."""
    sizes = rms(readings)
    return np.array([sizes.min() / 1.5, sizes.max() * 1.5])


def at_known_sizes(predict: Callable[[Floats], Floats], batch: Batch, sizes: Floats) -> Floats:
    """Apply a map that was learned from real readings, which needs each reading at its real size.

    A reading outside the range `sizes` is scaled into it, and its spectrum is scaled back.
    """
    size = np.clip(np.ones(len(batch)) if batch.size is None else batch.size, *sizes)[:, None]
    return predict(batch.readings * size) / size


PRESETS = {
    "regression": Preset(Regression, "Ridge regression from readings to spectra, on real or simulated pairs"),
    "kernel_regression": Preset(
        KernelRegression, "Regression from readings to spectra with a Gaussian kernel"
    ),
}
