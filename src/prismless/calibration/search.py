"""Fitting the model: Gauss-Newton steps, the choice of corrections, and checks on held-out groups."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from prismless.arrays.groups import Numbers
from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.calibration.model import BASELINE, CURVE, DARK, Fit, Point
from prismless.calibration.pairs import Pairs, folds_of
from prismless.calibration.references import MOST_DRIFT, Scales, own_scales
from prismless.calibration.regression import ENTRIES, Posterior, Regression, Variances
from prismless.instruments.devices.device import Device
from prismless.solvers.search import climb

# -2 log of the prior odds of a correction. Gains and a shift drift often, and the rest must show more.
# A width can pass for a gain, and stray light for a curve, but not on other light.
_ODDS = {"shift": 2.0, "scale": 4.0, "gain": 6.0, "channel_shift": 6.0, "width": 14.0, "leak": 14.0}
_RARE = 8.0
# Gains can hide a shift, which then harms other light. So beside them a shift is this much likelier.
_SHIFT_WITH_GAINS = 4.0
# A gain in -2 log evidence that leaves no doubt.
_SURE = 2 * _RARE
# With two groups a fold has only one to learn from, which says little of how far to trust both.
FEWEST_GROUPS = 3
# These decide what dim light reads, which the evidence extrapolates to. So they need this many groups.
_GUARDED = {(DARK, BASELINE, "background"): FEWEST_GROUPS, (CURVE,): 2}
# The share of the held-out error that may be left by a calibration, by a guarded correction, and by free
# entries, which also absorb the errors of the references. A smaller gain than the first is as likely chance.
SHOWN, _GUARDED_GAIN, _ENTRIES_GAIN = 0.98, 0.9, 0.8
# Correlation lengths of the free entries, as shares of the range.
_LENGTHS = (1e-6, 0.01, 0.03, 0.1, 0.3)
_MOST_SELECTIONS, _MOST_STEPS, _SETTLED = 2, 6, 0.2
# A pair whose residual is over this many times the median counts for less.
_OUTLIER = 2.0
# The factors that held-out groups may put on a variance, and the gain that each must bring to beat chance.
_SHRINKAGE, _LEAST_GAIN = (1.0, 0.1, 0.01, 0.0), 0.005
# Without a matrix the entries are all there is, so they may grow too, and never vanish.
_ENTRY_FACTORS = (10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 1e-3)


def first_point(device: Device, pairs: Pairs, wanted: Collection[str], shift: float | None) -> Point:
    """Where the search starts: at the given matrix moved by `shift`, or with None, at no matrix."""
    changes = {"shift": shift} if shift else {}
    matrix = device.matrix(changes)
    matrix[:, :-1] *= shift is not None
    return Point(device, pairs, shift is not None, wanted, changes, matrix, pairs.weights)


def best_fit(start: Point) -> Fit:
    """The fit of those of the point's corrections that the evidence asks for and held-out pairs bear out."""
    wanted = set(start.corrections)
    if not start.known or CURVE not in wanted or start.given.levels.any():
        return _checked_fit(start)
    # One light at one exposure cannot tell a curve from gains or stray light. Fitted together, they would
    # cancel in the signal and shrink the noise. So the curve must explain the readings nearly on its own.
    rivals = wanted - {CURVE}, wanted & {CURVE, "scale", "shift"}
    return min((_checked_fit(replace(start, corrections=each)) for each in rivals), key=lambda fit: fit.cost)


def _checked_fit(start: Point) -> Fit:
    pairs, wanted = start.given, set(start.corrections)
    if start.known:
        start = _with_or_without_scales(start)
    else:
        # A baseline shows only through the matrix, so the first one is found beside free constants.
        first = _with_entries(replace(start, corrections={DARK}))
        start = replace(start, length=first.point.length, latest=first.matrix)
        if pairs.levels.max() + 1 < FEWEST_GROUPS:
            wanted = {ENTRIES}
    fit = selected_fit(replace(start, corrections=wanted))
    if start.known and pairs.group_count > 1:
        fit = _with_worthwhile_entries(fit)
    stated = {name for name, std in start.device.instrument.uncertainty.items() if std}
    for names, fewest in _GUARDED.items():
        if guarded := fit.corrections.intersection(names) - stated:
            others = (wanted | fit.corrections) - {*names}
            fit = _with_or_without(fit, guarded, others, fewest)
        wanted -= {*names} - fit.corrections - fit.withheld
    return _shrunk(fit) if pairs.group_count >= FEWEST_GROUPS or not start.known else fit


def _with_or_without_scales(start: Point) -> Point:
    """A curve or a dark level also makes pairs seem to have scales, so the evidence decides."""
    scaled = _reweighted(start, start.given)
    if scaled.scales is None:
        return scaled
    # Gains and scales are found in turns, so gains lag. They get a head start on rarer corrections.
    scaled = _following(_converged(replace(scaled, corrections={"gain"})))
    points = replace(scaled, corrections=start.corrections), replace(start, rescale=False)
    return min(map(_converged, points), key=lambda fit: fit.cost).point


def _with_or_without(fit: Fit, guarded: set[str], others: set[str], fewest: int) -> Fit:
    """`fit` if held-out pairs bear its `guarded` corrections out, or else the best fit of the `others`."""
    point, pairs = fit.point, fit.point.given
    changes = {name: value for name, value in point.changes.items() if name not in guarded}
    without = selected_fit(replace(point, corrections=others, changes=changes))
    without = replace(without, withheld=fit.withheld)
    gain = without.posterior.cost - fit.posterior.cost
    # One light at several exposures shows a curve or a dark level, though not how other light is read.
    groups = pairs.groups if pairs.group_count >= FEWEST_GROUPS else pairs.levels
    if groups.max() + 1 < fewest:
        # Nothing can check it. Left out, a curve would go into the scale, and a sure constant into the gains.
        return replace(fit, withheld=fit.withheld | guarded) if gain > _SURE or CURVE in guarded else without
    # Without a matrix the entries can mimic a constant on similar light, so a tie goes to the evidence.
    is_mimicked = not point.known and point.scales is None and CURVE not in guarded
    share = 1 / SHOWN if gain > _SURE and is_mimicked else _GUARDED_GAIN
    return fit if _held_out_error(fit, groups) < share * _held_out_error(without, groups) else without


def selected_fit(start: Point) -> Fit:
    """The fit of those of the point's corrections that have the best evidence together."""
    point, chosen = _converged(start).point, None
    for _ in range(_MOST_SELECTIONS):
        selected = _selected(point)
        if selected.corrections == chosen:
            break
        chosen = selected.corrections
        kept = set(start.corrections) - (set(point.fitted) - chosen)
        fit = _converged(replace(_following(selected), corrections=kept))
        fit = fit if fit.is_possible else selected
        point = replace(fit.point, corrections=start.corrections)
    return fit


def _selected(point: Point) -> Fit:
    """Starts with all corrections, and drops or restores one at a time while that raises the evidence."""
    regression, stated = Regression(point.design), point.device.instrument.uncertainty

    @cache
    def tried(names: frozenset[str]) -> tuple[bool, float, Fit]:
        fit = Fit(point, regression.fitted(sorted(names)))
        odds = sum(_ODDS.get(name, _RARE) for name in names)
        if "gain" in names:
            odds -= _SHIFT_WITH_GAINS * len(names & {"shift", "channel_shift"})
        return not fit.is_possible, fit.posterior.cost + odds, fit

    # The least likely go first, so that the likeliest are left to explain the residuals.
    names = [name for name in reversed(point.typical) if not stated.get(name)]
    names.sort(key=lambda name: -_ODDS.get(name, _RARE))
    best, previous = frozenset(point.fitted), None
    while best != previous:
        previous = best
        for name in names:
            best = min(best, best ^ {name}, key=lambda each: tried(each)[:2])
    return tried(best)[2]


def _converged(point: Point) -> Fit:
    """Gauss-Newton steps, until one changes the predicted readings by a small part of the noise."""
    for _ in range(_MOST_STEPS):
        fit = Fit(point, Regression(point.design).fitted(point.fitted))
        moved = point.pairs.residuals(fit.matrix) - point.pairs.residuals(point.latest)
        moved = point.visible(moved) * point.weights[:, None] / np.sqrt(fit.posterior.variances.noise)
        if rms(moved.ravel()) < _SETTLED:
            break
        point = _following(fit)
    return fit


def _following(fit: Fit) -> Point:
    changes = fit.changes
    if "tilt" in changes:
        changes["tilt"] = np.maximum(changes["tilt"], 0)
    point = replace(fit.point, changes=changes, latest=fit.matrix)
    return _reweighted(point, fit.linear(fit.point.given), fit)


def _reweighted(point: Point, pairs: Pairs, fit: Fit | None = None) -> Point:
    """The point with the scales and weights that `pairs` have under its latest matrix."""
    scales = own_scales(pairs, point.latest) if point.rescale else None
    if scales is not None and fit is not None and not point.known and scales.spread > 2 * MOST_DRIFT:
        scales = _joint_scales(fit, pairs, scales)
    factors = np.ones((len(pairs.spectra), 1)) if scales is None else scales.factors[:, None]
    weights = (
        replace(pairs, readings=pairs.dark + (pairs.readings - pairs.dark) / factors).weights / factors[:, 0]
    )
    misfits = weights * rms(replace(pairs, spectra=pairs.spectra * factors).residuals(point.latest))
    if limit := _OUTLIER * np.median(misfits):
        weights *= limit / np.maximum(misfits, limit)
    if scales is None:
        return replace(point, weights=weights, scales=None)
    # The median pair sets the matrix's unit.
    middle = np.median(factors)
    changes = {**point.changes, "scale": point.changes.get("scale", 0) + np.log(middle)}
    latest = point.latest * np.append(np.full(point.latest.shape[1] - 1, middle), 1)
    scales = replace(scales, factors=scales.factors / middle)
    return replace(point, changes=changes, latest=latest, weights=weights, scales=scales)


def _joint_scales(fit: Fit, pairs: Pairs, scales: Scales) -> Scales:
    """The scales with the matrix integrated out. Found in turns with it, large ones would only creep.

    Readings that are divided by their scales follow one matrix, so the inverse scales solve a linear problem.
    """
    point, regression, variances = fit.point, fit.posterior.regression, fit.posterior.variances
    if len(pairs.spectra) > 1500:  # The time grows with the cube, and so many pairs fix the matrix anyway.
        return scales
    signal = (pairs.readings - fit.matrix[:, -1]) * point.weights[:, None] / np.sqrt(variances.noise)
    ratio = variances.sizes[ENTRIES] * np.median(point.design.entry_size**2 / variances.noise)
    explained = 1 - 1 / (1 + ratio * regression.power[: regression.modes.shape[1]])
    left = np.eye(len(signal)) - regression.modes * explained @ regression.modes.T
    if DARK in fit.corrections:
        dark = left @ point.weights
        left -= np.outer(dark, dark) / (dark @ point.weights)
    prior = np.full(len(signal), scales.spread**-2)
    inverse = np.linalg.solve(left * (signal @ signal.T) + np.diag(prior), prior)
    before = 1 if point.scales is None else point.scales.factors
    return replace(scales, factors=before / np.clip(inverse / np.median(inverse), 0.5, 2))


def _with_entries(point: Point) -> Fit:
    """One step with free entries, at the correlation length that has the best evidence."""
    points = (replace(point, corrections={*point.corrections, ENTRIES}, length=each) for each in _LENGTHS)
    fits = (Fit(each, Regression(each.design).fitted(each.fitted)) for each in points)
    return min(fits, key=lambda fit: fit.posterior.cost)


def _with_worthwhile_entries(fit: Fit) -> Fit:
    freed, groups = _with_entries(fit.point), fit.point.given.groups
    if freed.posterior.cost + _RARE > fit.posterior.cost:
        return fit
    freed = _converged(_following(freed))
    return freed if _held_out_error(freed, groups) < _ENTRIES_GAIN * _held_out_error(fit, groups) else fit


class HeldOut:
    """The fit's regression without each fold of `groups`, at the point and the variances of all pairs."""

    def __init__(self, fit: Fit, groups: Numbers) -> None:
        self._point, self.folds = fit.point, folds_of(groups)
        self._regressions = [Regression(fit.point.design[~held]) for held in self.folds]

    def fits(self, variances: Variances) -> Iterator[Fit]:
        return (Fit(self._point, Posterior(each, variances)) for each in self._regressions)

    def residuals(self, variances: Variances) -> Floats:
        """(pair, channel) of each pair under the fit that has not seen it."""
        point = self._point
        residuals = np.empty_like(point.pairs.readings)
        for held, fit in zip(self.folds, self.fits(variances), strict=True):
            residuals[held] = fit.posterior.residuals(point.design[held])
        return point.visible(residuals / point.weights[:, None])


def _held_out_error(fit: Fit, groups: Numbers) -> float:
    """It is measured in counts, since a curve could make any error small."""
    pairs, residuals = fit.point.given, HeldOut(fit, groups).residuals(fit.posterior.variances)
    return pairs.error(residuals / fit.slope_at_zero / (fit.curve.slope(pairs.counts) if fit.curve else 1))


def _shrunk(fit: Fit) -> Fit:
    """The fit with its variances lowered as far as held-out groups ask.

    The evidence takes repeats of one material for independent, and so trusts the pairs too much.
    """
    pairs, found = fit.point.given, fit.posterior.variances
    if pairs.group_count == 1:
        return fit
    held_out = HeldOut(fit, pairs.groups)
    # With free entries each try costs more, so the other corrections shrink together.
    knob = {name: "others" if ENTRIES in found.sizes and name != ENTRIES else name for name in found.sizes}
    knobs: dict[str, tuple[float, ...]] = dict.fromkeys(knob.values(), _SHRINKAGE)
    if not fit.point.known:
        knobs = {ENTRIES: _ENTRY_FACTORS}

    def shrunk(factors: dict[str, float]) -> Variances:
        sizes = {name: size * factors.get(knob[name], 1) for name, size in found.sizes.items()}
        return replace(found, sizes={name: size for name, size in sizes.items() if size})

    def error(factors: dict[str, float]) -> float:
        departures = sum(factor != 1 for factor in factors.values())
        return pairs.error(held_out.residuals(shrunk(factors))) * (1 + _LEAST_GAIN * departures)

    best = shrunk(climb(error, knobs, dict.fromkeys(knobs, 1.0)))
    return replace(fit, posterior=Posterior(fit.posterior.regression, best))
