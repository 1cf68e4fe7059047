"""`gp`: a Gaussian process whose prior comes from the examples and adapts to each reading."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, ClassVar

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat

from prismless.arrays.types import Flags, Floats
from prismless.methods.contract import (
    Z_95,
    Batch,
    Estimate,
    Extra,
    Method,
    Preset,
    Solver,
    State,
    Training,
    Trial,
)
from prismless.methods.families.gp import intervals
from prismless.methods.families.gp.local import LocalProcess
from prismless.methods.families.gp.prior import Bumps, example_variances
from prismless.methods.sensing import Sensing, unit_readings

_MOST_EXAMPLES = 1280
_STEPS = (0, 1, 2, 4, 6, 8, 11)
_BUMP_WEIGHTS = (0.1, 0.7)


@dataclass(frozen=True, eq=False)
class Belief:
    """What a method makes of a batch, before its interval and its flag are calibrated.

    evidence: the log density of each reading. typicality: that for each row, before the prior adapts.
    """

    spectrum: Floats
    std: Floats
    noise: Floats
    evidence: Floats
    typicality: Floats
    unexplained: Flags
    extras: dict[str, Extra] = field(default_factory=dict)


Believer = Callable[[Batch], Belief]


class GaussianProcess(Method):
    """steps: how often the prior adapts to a reading. bump_weight: the weight of bumps beside examples.

    nonnegative: cut spectra at zero, unless the examples go below it.
    interval_scale, least_typicality: set by tuning, for the interval and the misfit flag.
    """

    estimates_noise: ClassVar[bool] = True
    decides_sign: ClassVar[bool] = True
    steps: NonNegativeInt = 8
    bump_weight: PositiveFloat = 0.7
    nonnegative: bool = True
    interval_scale: PositiveFloat = Z_95
    least_typicality: float = -1e9

    def learn(self, training: Training) -> State:
        typical = training.validation if training.spectra is None else training.spectra
        chosen = np.random.default_rng(training.seed).permutation(len(typical))[:_MOST_EXAMPLES]
        examples = unit_readings(training.sensing.matrix, typical[chosen])
        state = {
            "bump_variances": Bumps.on(training.sensing.instrument.axis).variances(examples[:400]),
            "signed": np.array(int(np.mean(-examples.min(axis=1) > 0.1 * examples.max(axis=1)) > 0.05)),
        }
        return state if training.spectra is None else state | {"examples": examples}

    def absorb(self, state: State, training: Training) -> State:
        if "examples" not in state:
            return state
        return state | {"examples": np.vstack([state["examples"], training.validation])[:_MOST_EXAMPLES]}

    def solver(self, state: State, sensing: Sensing) -> Solver:
        believe, floor = self.believer(state, sensing), self.floor(state)

        def solve(batch: Batch) -> Estimate:
            belief = believe(batch)
            half_width = self.interval_scale * belief.std
            return Estimate(
                belief.spectrum,
                lower=np.maximum(belief.spectrum - half_width, floor),
                upper=belief.spectrum + half_width,
                misfit=belief.unexplained | (belief.typicality < self.least_typicality),
                extras={"noise_std": Extra(belief.noise, scales_with="readings"), **belief.extras},
            )

        return solve

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        settings = self.best_prior(state, trial)
        belief = self.model_copy(update=settings).believer(state, trial.sensing)(trial.batch)
        return settings | self.calibration(belief, trial)

    def floor(self, state: State) -> float:
        return 0.0 if self.nonnegative and not state["signed"] else -np.inf

    def process(self, state: State, sensing: Sensing) -> LocalProcess:
        bumps, matrix = Bumps.on(sensing.instrument.axis), sensing.matrix
        atoms, variances, family = bumps.shapes, state["bump_variances"] * self.bump_weight, bumps.scale
        if "examples" in state:
            examples, seen = unit_readings(matrix, state["examples"]), atoms @ matrix.T
            shares = example_variances(examples @ matrix.T, (seen.T * variances) @ seen)
            atoms, variances = np.vstack([atoms, examples]), np.append(variances, shares)
            family = np.append(family, np.full(len(examples), family.max() + 1))
        windows = np.pad(bumps.windows(), ((0, len(atoms) - len(bumps.shapes)), (0, 0)))
        return LocalProcess(matrix, atoms, variances, np.hstack([np.eye(family.max() + 1)[family], windows]))

    def believer(self, state: State, sensing: Sensing) -> Believer:
        process = self.process(state, sensing)
        return lambda batch: self.believe(state, sensing, process, batch)

    def believe(self, state: State, sensing: Sensing, process: LocalProcess, batch: Batch) -> Belief:
        posterior = next(islice(process.steps(batch), self.steps, None))
        spectrum = np.maximum(process.mean(posterior), self.floor(state))
        return Belief(
            spectrum,
            process.std(posterior),
            posterior.noise,
            process.evidence(posterior),
            posterior.base_evidence / batch.readings.shape[1],
            intervals.unexplained(batch, sensing.matrix, spectrum),
        )

    def best_prior(self, state: State, trial: Trial, most_steps: int = _STEPS[-1]) -> dict[str, Any]:
        """The steps and bump weight that beat the defaults by most, less a standard error of that gain."""
        given, errors = self.model_fields_set, {}
        counts = (self.steps,) if "steps" in given else [count for count in _STEPS if count <= most_steps]
        for weight in (
            _BUMP_WEIGHTS if "examples" in state and "bump_weight" not in given else (self.bump_weight,)
        ):
            process = self.model_copy(update={"bump_weight": weight}).process(state, trial.sensing)
            for count, posterior in enumerate(islice(process.steps(trial.batch), max(counts) + 1)):
                if count in counts:
                    errors[count, weight] = trial.errors(
                        np.maximum(process.mean(posterior), self.floor(state))
                    )
        default, distinct = errors[self.steps, self.bump_weight], trial.distinct
        losses = {
            key: np.mean(own - default) + np.std(own - default) / distinct**0.5 for key, own in errors.items()
        }
        return dict(zip(("steps", "bump_weight"), min(losses, key=losses.__getitem__), strict=True))

    def calibration(self, belief: Belief, trial: Trial) -> dict[str, Any]:
        found = {
            "interval_scale": intervals.interval_scale(trial, belief.spectrum, belief.std),
            "least_typicality": intervals.least_typicality(belief.typicality),
        }
        return {name: value for name, value in found.items() if name not in self.model_fields_set}


PRESETS = {
    "gp": Preset(GaussianProcess, "Gaussian process with a covariance local to each reading, and error bars")
}
