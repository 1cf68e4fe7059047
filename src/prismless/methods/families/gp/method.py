"""`gp`: a Gaussian process whose prior comes from the examples and adapts to each reading."""

from dataclasses import replace
from typing import Any

import numpy as np

from prismless.arrays.rows import rms
from prismless.arrays.seeds import named_rng
from prismless.datasets.generic import generic_spectra
from prismless.methods import intervals
from prismless.methods.contract import Batch, Preset, Solver, State, Training, Trial
from prismless.methods.families.gp.closest import starting_scales
from prismless.methods.families.gp.local import LocalProcess
from prismless.methods.families.gp.posterior import Posterior
from prismless.methods.families.gp.prediction import Bayesian, Prediction
from prismless.methods.families.gp.prior import Bumps, Prior
from prismless.methods.intervals import CALIBRATION_DRAWS
from prismless.methods.sensing import Sensing, unit_readings

# The time of a step grows with the examples. The bumps' variances are averages, which need fewer.
MOST_EXAMPLES = 1280
_AVERAGED = 400
# Generic spectra join the examples in those averages, so that a small library rules no detail out.
_GENERIC = 6
# Spectra are signed if more than this share of the examples dip below zero by a tenth of their peak.
_SIGNED_SHARE = 0.05
# References count as noisy if more than this share of their values is below zero.
_NOISY_SHARE = 0.01
# What smooth spectra and large libraries tend to prefer.
_RIVAL_SETTINGS = ({"steps": 3}, {"bump_weight": 0.1})


class Inference:
    """The whole of `gp` for one instrument."""

    def __init__(self, settings: Bayesian, state: State, sensing: Sensing) -> None:
        self.floor = 0.0 if settings.nonnegative and not state["signed"] else -np.inf
        # Noisy references dip below zero, and so may the interval that is to hold them.
        self.lowest = self.floor if np.mean(state.get("examples", 0) < 0) < _NOISY_SHARE else -np.inf
        variances = state["bump_variances"] * settings.bump_weight
        prior = Prior.of(Bumps.on(sensing.instrument), variances, state.get("examples"), sensing.matrix)
        self.process = LocalProcess(sensing, prior, self.floor == 0, settings.calibration_error)
        self._posterior, self.sensing, self._steps = Posterior(self.process), sensing, settings.steps

    def __call__(self, batch: Batch) -> Prediction:
        process = self.process
        model = process.adapt(batch, starting_scales(process.start, process.fit, batch), self._steps)
        found, unset = self._posterior.summary(model), np.zeros(len(batch))
        deviations = np.zeros((len(batch), 0, found.mean.shape[1]))
        return Prediction(
            np.maximum(found.mean, self.floor),
            found.std,
            self._posterior.deviations(model, batch.draws) if batch.draws else deviations,
            model.noise,
            model.stated_noise,
            unset,
            found.evidence,
            model.start.evidence / batch.readings.shape[1],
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
    def learn(self, training: Training) -> State:
        instrument, matrix = training.sensing.instrument, training.sensing.matrix
        rng = named_rng(training.seed, "gp")
        typical = training.validation if training.spectra is None else training.spectra
        examples = unit_readings(matrix, typical[rng.permutation(len(typical))[:MOST_EXAMPLES]])
        generic = unit_readings(matrix, generic_spectra(instrument.axis, _GENERIC, rng))
        averaged = np.vstack([examples, generic])[:_AVERAGED]
        state = {
            "bump_variances": Bumps.on(instrument).variances(averaged),
            "signed": np.array(
                int(np.mean(-examples.min(axis=1) > 0.1 * examples.max(axis=1)) > _SIGNED_SHARE)
            ),
        }
        # Whether tuning will have real spectra: one group leaves none to hold out.
        several = len(np.unique(training.train_set.groups)) > 1
        state["validated"] = np.array(int(several or len(training.validation_set) > 0))
        return state if training.spectra is None else state | {"examples": examples}

    def absorb(self, state: State, training: Training) -> State:
        if "examples" not in state:
            return state
        return state | {"examples": np.vstack([state["examples"], training.validation])[:MOST_EXAMPLES]}

    def solver(self, state: State, sensing: Sensing) -> Solver:
        infer = Inference(self, state, sensing)
        return lambda batch: self.estimate(infer.checked(infer(batch), batch), infer.lowest)

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        """A rival setting is taken if it gains more than a standard error of that gain."""

        def predict(settings: dict[str, Any], draws: int = 0) -> Prediction:
            infer = Inference(self.model_copy(update=settings), state, trial.sensing)
            return infer(replace(trial.batch, draws=draws))

        settings: dict[str, Any] = {}
        best = predict(settings, CALIBRATION_DRAWS)
        for rival in _RIVAL_SETTINGS if "examples" in state else ():
            if not rival.keys() & self.model_fields_set:
                other = predict(settings | rival, CALIBRATION_DRAWS)
                gains = trial.errors(best.spectrum) - trial.errors(other.spectrum)
                if gains.mean() > gains.std() / trial.distinct**0.5 and trial.distinct > 1:
                    best, settings = other, settings | rival
        return settings | self.calibration(best, trial, trial.distinct * int(state["validated"]))


PRESETS = {
    "gp": Preset(GaussianProcess, "Gaussian process with a covariance local to each reading, and error bars")
}
