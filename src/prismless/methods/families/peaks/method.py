"""An off-grid Bayesian fit of lines on a continuum."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.instruments.instrument import Instrument
from prismless.methods.contract import Z_95, Batch, Estimate, Extra, Method, Preset, Solver, State, Training
from prismless.methods.sensing import Sensing

if TYPE_CHECKING:
    from prismless.methods.families.peaks.posterior import Posterior
    from prismless.methods.families.peaks.prior import Prior

_NARROW_SHAPE = 0.15
_SUSPECT_NOISE = 1.2
_SUSPECT_LINES = 7
_ODDS_OTHER_SHAPE = 2.0
_LARGEST_TABLE = 512 * 1024  # about 300 MB


class Peaks(Method):
    """effort: multiplies the most work that is spent on one reading."""

    estimates_noise: ClassVar[bool] = True
    effort: float = Field(default=1.0, gt=0, le=100)

    def unsuitable(self, instrument: Instrument) -> str | None:
        if instrument.channels * min(instrument.bands, 1024) > _LARGEST_TABLE:
            return f"its table of lines would be too large for {instrument.channels} channels"
        return None

    def learn(self, training: Training) -> State:
        from prismless.methods.families.peaks.learning import learn_prior

        if training.spectra is None:
            return {}
        sensing, rng = training.sensing, named_rng(training.seed, "peaks")
        return dict(vars(learn_prior(_prior({}, sensing), sensing, training.spectra, rng)))

    def solver(self, state: State, sensing: Sensing) -> Solver:
        from prismless.methods.families.peaks.posterior import infer
        from prismless.methods.families.peaks.prior import EXACT_LEVEL, LEVELS, Prior, noise_prior
        from prismless.methods.families.peaks.problem import PER_LINE, SHARED, prepare

        problem = prepare(_prior(state, sensing), sensing)

        # Examples of one line shape leave any other to be patched with noise, continuum or more lines.
        narrow = bool(state) and state["shape"][1] < _NARROW_SHAPE
        any_shape = cache(lambda: prepare(replace(Prior(**state), shape=Prior.vague(sensing).shape), sensing))

        def explain(reading: Floats, noise: Floats, expected: float) -> Posterior:
            first = infer(problem, reading, noise, float(self.effort))
            noisy = first.noise > _SUSPECT_NOISE * max(expected, LEVELS[EXACT_LEVEL])
            crowded = len(first.fit) >= SHARED + _SUSPECT_LINES * PER_LINE
            if not (narrow and (noisy or crowded or first.level > EXACT_LEVEL)):
                return first
            second = infer(any_shape(), reading, noise, float(self.effort))
            return second if second.log_evidence > first.log_evidence + _ODDS_OTHER_SHAPE else first

        def solve(batch: Batch) -> Estimate:
            # With the noise unknown, any that a fit leaves may be a wrong shape.
            expected = batch.noise * np.isfinite(batch.noise_spread)
            found = list(map(explain, batch.readings, noise_prior(batch.noise, batch.noise_spread), expected))
            mean = np.array([each.mean for each in found])
            margin = Z_95 * np.sqrt([each.variance for each in found])
            extras = _line_table(found, sensing.instrument.axis) | {
                "noise_std": Extra(np.array([each.noise for each in found]), scales_with="readings"),
                "log_evidence": Extra(np.array([each.log_evidence for each in found])),
            }
            return Estimate(mean, lower=mean - margin, upper=mean + margin, extras=extras)

        return solve


def _prior(state: State, sensing: Sensing) -> Prior:
    from prismless.methods.families.peaks.prior import Prior

    return Prior(**state) if state else Prior.vague(sensing)


def _line_table(found: list[Posterior], axis: SpectralAxis) -> dict[str, Extra]:
    """The lines of each likeliest fit, by rising position in the axis' units, padded with NaN."""
    from prismless.methods.families.peaks.prior import MOST_LINES
    from prismless.methods.families.peaks.problem import PER_LINE, SHAPE, SHARED

    step = (axis.values[-1] - axis.values[0]) / (len(axis) - 1)
    table = np.full((4, len(found), MOST_LINES), np.nan)
    for sample, each in enumerate(found):
        area, place, log_width = each.fit[SHARED:].reshape(-1, PER_LINE).T
        width, shape = np.exp(log_width), np.full(len(area), each.fit[SHAPE])
        columns = np.array([axis.values[0] + step * place, abs(step) * width, area / width, shape])
        table[:, sample, : len(area)] = columns[:, np.argsort(columns[0])]
    return {
        "line_position": Extra(table[0], ("line",), units=axis.units),
        "line_width": Extra(table[1], ("line",), units=axis.units),
        "line_height": Extra(table[2], ("line",), "spectrum"),
        "line_shape": Extra(table[3], ("line",)),
        "line_count": Extra(np.isfinite(table[0]).sum(axis=1)),
    }


PRESETS = {
    "peaks": Preset(Peaks, "Off-grid Bayesian fit of lines on a continuum, with their number and shape")
}
