"""From a batch of readings to spectra and tables of lines."""

from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.axis import SpectralAxis
from prismless.methods.contract import Batch, Extra
from prismless.methods.families.peaks.posterior import Posterior, infer
from prismless.methods.families.peaks.prior import EXACT_LEVEL, LEVELS, Prior, noise_prior
from prismless.methods.families.peaks.problem import prepare
from prismless.methods.families.peaks.records import SHAPE, lines_of
from prismless.methods.sensing import Sensing

# Examples whose shapes vary by less than this would rule out the opposite shape.
_NARROW_SHAPE = 0.15
# About one of LEVELS above the stated noise.
_EXCESS_NOISE = 1.2
# A continuum is suspect if under this share of the examples have one as large.
_RARE = 0.3
# The log prior odds of the examples' shape against any other.
_SHAPE_ODDS = 2.0


class LineFitter:
    """A prior's tables for one instrument."""

    def __init__(self, prior: Prior, sensing: Sensing, effort: float) -> None:
        self._problem, self._effort = prepare(prior, sensing), effort
        self._narrow = prior.shape[1] < _NARROW_SHAPE
        self._rare_level = np.cumsum(prior.level[::-1])[::-1] < _RARE
        self._any_shape = cache(lambda: prepare(replace(prior, shape=Prior.vague(sensing).shape), sensing))

    def __call__(self, batch: Batch) -> Posterior:
        log_noise = noise_prior(batch.noise, batch.noise_spread)
        found = infer(self._problem, batch.readings, log_noise, self._effort, batch.draws)
        if not self._narrow:
            return found
        # A wrong shape is patched with noise or continuum, and no single move of the search undoes that.
        expected = np.maximum(batch.noise * np.isfinite(batch.noise_spread), LEVELS[EXACT_LEVEL])
        rows = np.flatnonzero(
            (found.noise > _EXCESS_NOISE * expected) | self._rare_level[found.best["level"]]
        )
        if len(rows):
            other = infer(self._any_shape(), batch.readings[rows], log_noise[rows], self._effort, batch.draws)
            better = other.log_evidence > found.log_evidence[rows] + _SHAPE_ODDS
            for first, second in zip(found, other, strict=True):
                first[rows[better]] = second[better]
        return found


def line_table(fits: NDArray[np.void], axis: SpectralAxis) -> dict[str, Extra]:
    """The lines of each fit, by rising position in the axis' units, padded with NaN."""
    step = (axis.values[-1] - axis.values[0]) / (len(axis) - 1)
    lines = lines_of(fits)
    order = np.argsort(step * lines[1], axis=1)
    area, place, log_width = lines[:, np.arange(len(fits))[:, None], order]
    width = np.exp(log_width)
    return {
        "line_position": Extra(axis.values[0] + step * place, ("line",), units=axis.units),
        "line_width": Extra(abs(step) * width, ("line",), units=axis.units),
        "line_height": Extra(area / width, ("line",), "spectrum"),
        "line_shape": Extra(np.where(np.isnan(area), np.nan, fits["values"][:, SHAPE, None]), ("line",)),
        "line_count": Extra(np.isfinite(area).sum(axis=1)),
    }
