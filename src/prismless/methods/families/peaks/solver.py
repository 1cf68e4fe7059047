"""From a batch of readings to spectra and tables of lines."""

from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.types import Flags
from prismless.methods.contract import Batch, Extra
from prismless.methods.families.peaks.posterior import Posterior, infer
from prismless.methods.families.peaks.prior import EXACT_LEVEL, LEVELS, Prior
from prismless.methods.families.peaks.problem import prepare
from prismless.methods.families.peaks.records import SHAPE, lines_of
from prismless.methods.sensing import Sensing

# Examples whose shapes vary by less than this would rule out the opposite shape.
_NARROW_SHAPE = 0.15
# The log prior odds that a spectrum is not of the examples' kind.
_ODDS_UNLIKE = -2.0
# A fitted line of up to this many bands may be two lasers that the search has not split.
_LASER_BLEND = 8.0
# The log prior odds of lasers against other light. A noisy reading cannot tell two close lasers from one line
# that spans them, so the odds decide. These resolve nine in ten of the pairs that `nnls` splits.
_ODDS_LASERS = -5.5
# They hold where a band is under this share of its wavelength, 1 nm at 1500 nm. On coarser bands, a line of a
# few bands is as likely a monochromator's or a phosphor's, and the odds fall steeply.
_LASER_BAND = 1 / 1500
# Lines as narrow as lasers give the posterior many modes, and the search needs this much more effort.
_LASER_EFFORT = 3.0


class LineFitter:
    """The posterior under a prior, averaged with that under others where the first fit calls for them.

    The search moves one line at a time, so it cannot change the shape or the width of all lines at once.
    learned: the prior that examples gave, or None for the vague one.
    """

    def __init__(self, learned: Prior | None, sensing: Sensing, effort: float) -> None:
        vague = Prior.vague(sensing)
        prior = learned or vague
        self._problem, self._effort = prepare(prior, sensing), effort
        self._one_shape = prior.shape[1] < _NARROW_SHAPE
        # The levels of continuum that under 30% of the examples reach.
        self._rare_level = np.cumsum(prior.level[::-1])[::-1] < 0.3
        self._any_shape = cache(lambda: prepare(replace(prior, shape=vague.shape), sensing))
        self._without_examples = cache(lambda: LineFitter(None, sensing, effort)) if learned else None
        self._lasers = cache(lambda: prepare(Prior.lasers(sensing), sensing))
        self._odds_lasers = _odds_of_lasers(learned, sensing.instrument.axis)

    def __call__(self, batch: Batch, unlike: Flags | bool = False) -> Posterior:
        """unlike: the readings that may well be unlike the examples."""
        found = infer(self._problem, batch, self._effort)
        if self._one_shape:
            # A wrong shape is patched with noise, at least one of LEVELS more than stated, or with continuum.
            expected = np.maximum(batch.noise * np.isfinite(batch.noise_spread), LEVELS[EXACT_LEVEL])
            rows = np.flatnonzero((found.noise > 1.2 * expected) | self._rare_level[found.best["level"]])
            if len(rows):
                other = infer(self._any_shape(), batch[rows], self._effort)
                # Where it is not the likelier, it has mostly found the same lines, only less precisely.
                better = other.log_evidence + _ODDS_UNLIKE > found.log_evidence[rows]
                for ours, theirs in zip(found, other, strict=True):
                    ours[rows[better]] = theirs[better]
        area, _, log_width = lines_of(found.best)
        narrow = np.sum(area, axis=1, where=log_width < np.log(_LASER_BLEND))
        is_narrow = narrow > 0.5 * np.abs(found.mean).sum(axis=1)
        if self._odds_lasers is not None and len(rows := np.flatnonzero(is_narrow)):
            other = infer(self._lasers(), batch[rows], _LASER_EFFORT * self._effort)
            _mix_in(found, batch, rows, "lasers", other, self._odds_lasers)
        # Against examples of broad light alone, any narrow line would pass for lasers. So there lasers are
        # tried only together with the vague prior.
        rows = np.flatnonzero(unlike | (is_narrow & (self._odds_lasers is None)))
        if self._without_examples and len(rows):
            _mix_in(found, batch, rows, "vague", self._without_examples()(batch[rows]), _ODDS_UNLIKE)
        return found


def _odds_of_lasers(learned: Prior | None, axis: SpectralAxis) -> float | None:
    """The log prior odds of lasers against the prior's light, or None if the examples have few of them."""
    if learned:
        return 0.0 if learned.width[:2].sum() > 0.5 else None
    band = np.abs(np.diff(np.log(axis.nm))).mean()
    return _ODDS_LASERS - 6 * float(np.log(max(band / _LASER_BAND, 1)))


def _mix_in(
    found: Posterior, batch: Batch, rows: NDArray[np.intp], name: str, other: Posterior, odds: float
) -> None:
    """Average `other` into those rows of `found`, by its evidence and its log prior odds."""
    evidence = np.logaddexp(found.log_evidence[rows], other.log_evidence + odds)
    share = np.exp(other.log_evidence + odds - evidence)[:, None]
    apart = other.mean - found.mean[rows]
    found.mean[rows] += share * apart
    found.variance[rows] += share * (other.variance - found.variance[rows] + (1 - share) * apart**2)
    if batch.draws:
        theirs = np.array([rng.random(batch.draws) for rng in batch[rows].generators(name)]) < share
        deviations = np.where(theirs[..., None], other.deviations + apart[:, None], found.deviations[rows])
        found.deviations[rows] = deviations - (share * apart)[:, None]
    found.log_evidence[rows], likelier = evidence, share[:, 0] > 0.5
    for ours, others in (
        (found.best, other.best),
        (found.noise, other.noise),
        (found.converged, other.converged),
    ):
        ours[rows[likelier]] = others[likelier]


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
