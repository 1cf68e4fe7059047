"""`peaks`: a Bayesian fit of lines, at any position between the bands, on a continuum.

    x(b) = pedestal + sum_j (a_j / w_j) V((b - p_j) / w_j) + continuum(b)
    y = A x + white noise

Line j has the area a_j, the position p_j and the FWHM w_j. V is a pseudo-Voigt profile of height 1, whose
Lorentzian share is the same for all lines. The continuum is a Gaussian process, and is integrated out
(`problem`). The number of lines is unknown, so a search (`search`) looks for the posterior's modes, and the
result is their average, weighted by evidence (`posterior`).

numba is imported only once it is needed.
"""

from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat

from prismless.arrays.seeds import named_rng
from prismless.instruments.instrument import Instrument
from prismless.methods import intervals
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
from prismless.methods.intervals import CALIBRATION_DRAWS
from prismless.methods.sensing import Sensing

if TYPE_CHECKING:
    from prismless.methods.families.peaks.solver import LineFitter

_LARGEST_TABLE = 512 * 1024  # about 300 MB


class Peaks(Method):
    """A Bayesian fit of lines on a continuum.

    effort: multiplies the most work that is spent on one reading.

    interval_scale, draw_scale: set by tuning: the half width of a 95% interval, in posterior standard
        deviations, for one band and for an integral over draws.
    """

    estimates_noise: ClassVar[bool] = True
    score_tolerance: ClassVar[float] = 0.1
    effort: float = Field(default=1.0, gt=0, le=100)
    interval_scale: PositiveFloat = Z_95
    draw_scale: PositiveFloat = Z_95

    def unsuitable(self, instrument: Instrument) -> str | None:
        if instrument.channels * min(instrument.bands, 1024) > _LARGEST_TABLE:
            return f"its table of lines would be too large for {instrument.channels} channels"
        return None

    def learn(self, training: Training) -> State:
        from prismless.methods.families.peaks.learning import learn_prior

        if training.spectra is None:
            return {}
        prior = learn_prior(training.sensing, training.spectra, named_rng(training.seed, "peaks"))
        return vars(prior) | intervals.validation_state(training)

    def fitter(self, state: State, sensing: Sensing) -> "LineFitter":
        """The function from a batch to its posterior."""
        from prismless.methods.families.peaks.prior import Prior
        from prismless.methods.families.peaks.solver import LineFitter

        learned = Prior(**{each.name: state[each.name] for each in fields(Prior)}) if state else None
        return LineFitter(learned, sensing, float(self.effort))

    def solver(self, state: State, sensing: Sensing) -> Solver:
        from prismless.methods.families.peaks.solver import line_table

        fit = self.fitter(state, sensing)

        def solve(batch: Batch) -> Estimate:
            found = fit(batch)
            mean, margin = found.mean, self.interval_scale * np.sqrt(found.variance)
            extras = line_table(found.best, sensing.instrument.axis) | {
                "noise_std": Extra(found.noise, scales_with="readings"),
                "log_evidence": Extra(found.log_evidence),
            }
            draws = mean[:, None] + self.draw_scale / Z_95 * found.deviations if batch.draws else None
            return Estimate(mean, found.converged, mean - margin, mean + margin, extras=extras, draws=draws)

        return solve

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        solve = Peaks(effort=self.effort).solver(state, trial.sensing)
        found = solve(replace(trial.batch, draws=CALIBRATION_DRAWS))
        assert found.upper is not None and found.draws is not None
        mean, distinct = found.spectrum, intervals.real_spectra(state, trial)
        scales = {
            "interval_scale": intervals.interval_scale(trial, mean, (found.upper - mean) / Z_95, distinct),
            "draw_scale": intervals.draw_scale(trial, mean, found.draws - mean[:, None], distinct),
        }
        return {name: value for name, value in scales.items() if name not in self.model_fields_set}


PRESETS = {
    "peaks": Preset(Peaks, "Off-grid Bayesian fit of lines on a continuum, with their number and shape")
}
