"""`gp`: a Gaussian process whose prior comes from the examples and adapts to each reading."""

from dataclasses import replace
from typing import Any

import numpy as np

from prismless.arrays.rows import rms
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.datasets.generic import generic_spectra
from prismless.methods import intervals
from prismless.methods.contract import Batch, Preset, Solver, State, Training, Trial
from prismless.methods.families.gp.adaptation import Process
from prismless.methods.families.gp.posterior import Posterior
from prismless.methods.families.gp.prediction import Bayesian, Prediction
from prismless.methods.families.gp.prior import Bumps, Prior
from prismless.methods.intervals import CALIBRATION_DRAWS
from prismless.methods.sensing import Sensing, unit_readings

# The time of a step grows with the examples.
MOST_EXAMPLES = 1280
# What smooth spectra and large libraries tend to prefer.
_OTHER_SETTINGS = ({"steps": 3}, {"bump_weight": 0.1})


def bump_state(sensing: Sensing, typical: Floats | None, seed: int) -> State:
    """The bumps' variances for spectra like `typical`, which have unit readings, and for any spectra."""
    bumps, rng = Bumps.on(sensing.instrument), named_rng(seed, "bumps")
    generic = unit_readings(sensing.matrix, generic_spectra(sensing.instrument.axis, 192, rng))
    # A few hundred are enough. Generic spectra join in, so that a small library rules no detail out.
    averaged = generic if typical is None else np.vstack([typical, generic[:6]])[:400]
    return {"bump_variances": bumps.variances(averaged), "general_variances": bumps.variances(generic)}


class Inference:
    """The whole of `gp` for one instrument."""

    def __init__(self, settings: Bayesian, state: State, sensing: Sensing) -> None:
        self.floor = 0.0 if settings.keeps_nonnegative(state) else -np.inf
        # Noisy references dip below zero, and so may the interval that is to hold them.
        self.lowest = self.floor if np.mean(state.get("examples", 0) < 0) < 0.01 else -np.inf
        if settings.calibration_error:
            stated = sensing.instrument.uncertainty | {"entries": settings.calibration_error}
            sensing = replace(sensing, instrument=sensing.instrument.replace(uncertainty=stated))
        variances = state["bump_variances"] * settings.bump_weight
        self.examples = unit_readings(sensing.matrix, state["examples"]) if "examples" in state else None
        prior = Prior.of(sensing, variances, state["general_variances"] * settings.bump_weight, self.examples)
        self.process = Process(sensing, prior, self.floor == 0)
        self._posterior, self.sensing, self._steps = Posterior(self.process), sensing, settings.steps

    def __call__(self, batch: Batch) -> Prediction:
        process = self.process
        model = process.adapt(batch, self._steps)
        found, unset = self._posterior.summary(model), np.zeros(len(batch))
        deviations = np.zeros((len(batch), 0, found.mean.shape[1]))
        return Prediction(
            np.maximum(found.mean, self.floor),
            found.std,
            self._posterior.deviations(model, batch) if batch.draws else deviations,
            model.noise,
            model.stated_noise,
            unset,
            found.evidence,
            model.start.evidence / batch.readings.shape[1],
            model.start.candidates @ process.prior.general,
            found.converged,
            unset > 0,
        )

    def checked(self, prediction: Prediction, batch: Batch) -> Prediction:
        """`prediction` cut at the floor, with its residual and whether a working device leaves that."""
        spectrum = np.maximum(prediction.spectrum, self.floor)
        limit = intervals.most_noise(batch, prediction.stated_noise)
        residual = rms(batch.readings - spectrum @ self.sensing.matrix.T)
        misfit = residual > limit
        if self.process.fit is not None and misfit.any():
            # The estimate is not the closest fit, so the device is blamed only if that one fails too.
            squares, freedom, _ = self.process.fit(batch.readings[misfit])
            misfit[misfit] = squares > np.maximum(freedom, 1) * (limit[misfit] / 2) ** 2
        return replace(
            prediction, spectrum=spectrum, residual=residual, misfit=misfit | (prediction.noise > limit)
        )


class GaussianProcess(Bayesian):
    """A Gaussian process whose prior adapts to each reading."""

    def learn(self, training: Training) -> State:
        spectra, state = training.validation, intervals.validation_state(training)
        if training.spectra is not None:
            spectra = named_rng(training.seed, "gp").permutation(training.spectra)[:MOST_EXAMPLES]
        typical = unit_readings(training.sensing.matrix, spectra)
        # Spectra are signed if over 5% of them dip below zero by a tenth of their peak.
        signed = np.mean(-typical.min(axis=1) > 0.1 * typical.max(axis=1)) > 0.05
        state |= bump_state(training.sensing, typical, training.seed) | {"signed": np.array(int(signed))}
        return state if training.spectra is None else state | {"examples": typical}

    def absorb(self, state: State, training: Training) -> State:
        if "examples" not in state:
            return state
        return state | {"examples": np.vstack([state["examples"], training.validation])[:MOST_EXAMPLES]}

    def solver(self, state: State, sensing: Sensing) -> Solver:
        infer = Inference(self, state, sensing)
        return lambda batch: self.estimate(infer.checked(infer(batch), batch), batch, infer.lowest)

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        """Another setting is taken if it gains more than a standard error of that gain."""

        def predict(settings: dict[str, Any], draws: int = 0) -> Prediction:
            infer = Inference(self.model_copy(update=settings), state, trial.sensing)
            return infer(replace(trial.batch, draws=draws))

        settings: dict[str, Any] = {}
        best = predict(settings, CALIBRATION_DRAWS)
        for candidate in _OTHER_SETTINGS if "examples" in state else ():
            if not candidate.keys() & self.model_fields_set:
                other = predict(settings | candidate, CALIBRATION_DRAWS)
                gains = trial.errors(best.spectrum) - trial.errors(other.spectrum)
                if gains.mean() > gains.std() / trial.distinct**0.5 and trial.distinct > 1:
                    best, settings = other, settings | candidate
        return settings | self.calibration(best, trial, intervals.real_spectra(state, trial))


PRESETS = {
    "gp": Preset(GaussianProcess, "Gaussian process with a covariance local to each reading, and error bars")
}
