"""`gp`: a Gaussian process whose prior comes from the examples and adapts to each reading."""

from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat

from prismless.arrays.types import Floats
from prismless.methods.bayes import intervals
from prismless.methods.bayes.atoms import Bumps, example_variances
from prismless.methods.bayes.local import LocalProcess
from prismless.methods.contract import Batch, Estimate, Extra, Method, Preset, Solver, State, Training, Trial
from prismless.methods.noise_level import unit_readings
from prismless.methods.sensing import Sensing

_MOST_EXAMPLES = 1280
_STEPS = (0, 1, 2, 3, 4, 6, 8, 10)
_BUMP_WEIGHTS = (0.1, 0.6)


@dataclass(frozen=True, eq=False)
class Belief:
    """What the process makes of a batch. Evidences are log densities: adapted, and for each row before adapting."""

    spectrum: Floats
    std: Floats
    noise: Floats
    evidence: Floats
    typicality: Floats


class GaussianProcess(Method):
    """steps: how often the prior adapts to a reading. bump_weight: the share of the prior that is not examples.

    nonnegative: cut spectra at zero, unless the examples go below it.
    interval_scale, least_evidence: set by tuning, for the interval and the misfit flag.
    """

    estimates_noise: ClassVar[bool] = True
    steps: NonNegativeInt = 6
    bump_weight: PositiveFloat = 0.6
    nonnegative: bool = True
    interval_scale: PositiveFloat = 1.96
    least_evidence: float = -1e9

    def learn(self, training: Training) -> State:
        matrix = training.sensing.matrix
        typical = training.validation if training.spectra is None else training.spectra
        chosen = np.random.default_rng(training.seed).permutation(len(typical))[:_MOST_EXAMPLES]
        examples = unit_readings(matrix, typical[chosen])
        state = {
            "bump_variances": Bumps.on(training.sensing.instrument.axis).variances(examples[:400]),
            "signed": np.array(int(np.mean(-examples.min(axis=1) > 0.1 * examples.max(axis=1)) > 0.02)),
        }
        return state if training.spectra is None else state | {"examples": examples}

    def absorb(self, state: State, validation: Floats) -> State:
        return state | {"examples": np.vstack([state["examples"], validation])[:_MOST_EXAMPLES]}

    def floor(self, state: State) -> float:
        return 0.0 if self.nonnegative and not state["signed"] else -np.inf

    def process(self, state: State, sensing: Sensing) -> LocalProcess:
        bumps, matrix = Bumps.on(sensing.instrument.axis), sensing.matrix
        atoms, variances, family = bumps.shapes, state["bump_variances"] * self.bump_weight, bumps.scale
        if "examples" in state:
            examples, seen = unit_readings(matrix, state["examples"]), atoms @ matrix.T
            atoms = np.vstack([atoms, examples])
            variances = np.append(
                variances, example_variances(examples @ matrix.T, (seen.T * variances) @ seen)
            )
            family = np.append(family, np.full(len(examples), family.max() + 1))
        windows = np.pad(bumps.windows(), ((0, len(atoms) - len(bumps.shapes)), (0, 0)))
        return LocalProcess(matrix, atoms, variances, np.hstack([np.eye(family.max() + 1)[family], windows]))

    def believe(self, process: LocalProcess, batch: Batch, floor: float) -> Belief:
        posterior = next(islice(process.steps(batch), self.steps, None))
        return Belief(
            np.maximum(process.mean(posterior), floor),
            process.std(posterior),
            posterior.noise,
            process.evidence(posterior),
            posterior.base_evidence / batch.readings.shape[1],
        )

    def solver(self, state: State, sensing: Sensing) -> Solver:
        process, floor = self.process(state, sensing), self.floor(state)

        def solve(batch: Batch) -> Estimate:
            belief = self.believe(process, batch, floor)
            half_width = self.interval_scale * belief.std
            return Estimate(
                belief.spectrum,
                lower=np.maximum(belief.spectrum - half_width, floor),
                upper=belief.spectrum + half_width,
                misfit=intervals.unexplained(batch, sensing.matrix, belief.spectrum)
                | (belief.typicality < self.least_evidence),
                extras={"noise_std": Extra(belief.noise, scales_with="readings")},
            )

        return solve

    def best_prior(self, state: State, trial: Trial) -> dict[str, Any]:
        """The steps and bump weight with the least validation error. One run gives every step count."""
        given, errors = self.model_fields_set, {}
        counts = (self.steps,) if "steps" in given else _STEPS
        for weight in (self.bump_weight,) if "bump_weight" in given else _BUMP_WEIGHTS:
            process = self.model_copy(update={"bump_weight": weight}).process(state, trial.sensing)
            for count, posterior in enumerate(islice(process.steps(trial.batch), max(counts) + 1)):
                if count in counts:
                    errors[count, weight] = trial.error(
                        np.maximum(process.mean(posterior), self.floor(state))
                    )
        return dict(zip(("steps", "bump_weight"), min(errors, key=errors.__getitem__), strict=True))

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        settings = self.best_prior(state, trial)
        tuned = self.model_copy(update=settings)
        belief = tuned.believe(tuned.process(state, trial.sensing), trial.batch, self.floor(state))
        settings["interval_scale"] = intervals.interval_scale(trial, belief.spectrum, belief.std)
        settings["least_evidence"] = intervals.least_evidence(belief.typicality)
        return {name: value for name, value in settings.items() if name not in self.model_fields_set}


PRESETS = {
    "gp": Preset(GaussianProcess, "Gaussian process with a covariance local to each reading, and error bars")
}
