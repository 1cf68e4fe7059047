"""Calibration in layers. The given matrix is the prior mean, and a layer moves it only if the data ask.

Gauss-Newton steps linearise the Device. The evidence says which layers are needed and how large they are,
and held-out groups then shrink any that do not carry over to other spectra.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.instruments.calibration.layered_fit import LayeredFit
from prismless.instruments.calibration.linearised import DARK, Linearised
from prismless.instruments.calibration.references import own_scales
from prismless.instruments.calibration.regression import ENTRIES, Regression, Variances
from prismless.instruments.devices.device import Changes, Device
from prismless.instruments.pairs import Pairs
from prismless.solvers.search import climb

# -2 log of the prior odds of a layer: gains and a shift drift often, and the rest must show more.
_ODDS, _RARE = {"shift": 2.0, "scale": 4.0, "gain": 6.0}, 8.0
# Gains can hide a shift, which then harms other spectra. So beside them it is fitted unless clearly absent.
_SHIFT_WITH_GAINS = 4.0
# Correlation lengths of free entries, as shares of the range.
_LENGTHS = (1e-6, 0.01, 0.03, 0.1, 0.3)
_MOST_STEPS, _STEPS_WITHOUT_MATRIX = 6, 4
# Scales that vary less than this are found in turns with the matrix, since jointly they soak up other errors.
_ARBITRARY_SCALES, _MOST_JOINT_SCALES = 0.2, 1500
# A pair whose residual is over this many times the median counts for less.
_OUTLIER = 2.0


def fit_layers(
    device: Device, pairs: Pairs, wanted: Collection[str], shift: float, rescale: bool
) -> LayeredFit:
    """The fit of all `wanted` layers but the free entries. It starts from a wavelength shift of `shift`."""
    start = Linearised(device, pairs, wanted, True, {"shift": shift} if shift else {}, pairs.weights)
    point, variances = _stepped(start, pairs, start.changes, start.matrix, rescale), None
    for _ in range(_MOST_STEPS):
        fit = _selected(point, variances)
        variances = fit.posterior.variances
        following = _stepped(point, pairs, fit.changes, fit.matrix, rescale)
        if _settled(fit, following):
            break
        point = following
    return fit


def free_entries(fit: LayeredFit, pairs: Pairs) -> LayeredFit | None:
    """`fit` with free entries as well, if the evidence asks for them."""
    freed, length = _freed(fit.point, fit.posterior.variances)
    if freed.posterior.cost + _RARE > fit.posterior.cost:
        return None
    # The other layers no longer stand in for the entries, so they are linearised again where they now are.
    point = replace(fit.point, changes=freed.changes, wanted=freed.values.keys())
    return _freed(point, freed.posterior.variances, [length])[0]


def fit_without_matrix(device: Device, pairs: Pairs) -> LayeredFit:
    point = Linearised(device, pairs, [DARK], False, {}, pairs.weights)
    fit, length = _freed(point, replace(point.design.unexplained(), layers={DARK: 1.0}))
    for step in range(_STEPS_WITHOUT_MATRIX, 0, -1):
        point = _stepped(point, pairs, {}, fit.matrix, rescale=True)
        settled = _settled(fit, point)
        fit = _freed(point, fit.posterior.variances, [length])[0]
        if settled or step == 1:
            break
        arbitrary = point.scales is not None and np.std(np.log(point.scales.factors)) > _ARBITRARY_SCALES
        if arbitrary and len(pairs.spectra) <= _MOST_JOINT_SCALES:
            joint = replace(point.pairs, spectra=point.pairs.spectra * _joint_scales(fit)[:, None])
            fit = _freed(replace(point, pairs=joint), fit.posterior.variances, [length])[0]
    return fit


def _joint_scales(fit: LayeredFit) -> Floats:
    """Further factors for the spectra, found together with the matrix. In turns, the two would only creep."""
    point, regression, variances = fit.point, fit.regression, fit.posterior.variances
    assert point.scales is not None and regression.free is not None
    light = (point.pairs.readings - fit.matrix[:, -1]) * point.weights[:, None] / np.sqrt(variances.noise)
    ratio = variances.layers[ENTRIES] * np.median(regression.free.size**2 / variances.noise)
    # What no matrix and no dark level can explain, of readings that are divided by their factors.
    left = (
        np.eye(len(light)) - regression.modes * (1 - 1 / (1 + ratio * regression.power)) @ regression.modes.T
    )
    dark = left @ point.weights
    left -= np.outer(dark, dark) / (dark @ point.weights)
    prior = 1 / (np.var(np.log(point.scales.factors)) + 1e-8)
    inverse = np.linalg.solve(
        left * (light @ light.T) + prior * np.eye(len(light)), np.full(len(light), prior)
    )
    return 1 / np.clip(inverse / np.median(inverse), 0.5, 2)


def _selected(point: Linearised, start: Variances | None) -> LayeredFit:
    """The set of layers with the best evidence. Those whose uncertainty was stated are always in it."""
    regression, stated = Regression(point.design), point.device.instrument.uncertainty
    start, tried = start or point.design.unexplained(), {}

    def error(chosen: dict[str, Any]) -> float:
        names = [name for name in chosen if chosen[name]]
        posterior = tried[tuple(names)] = regression.fitted(start, names)
        if np.any(posterior.values[:, point.design.names == "tilt"] < 0):
            return np.inf
        cost = posterior.cost + sum(_ODDS.get(name, _RARE) for name in names)
        if {"gain", "shift"} <= {*names}:
            cost -= _SHIFT_WITH_GAINS
        return float(np.exp(cost / max(point.pairs.readings.size, 100)))

    # The likeliest layers get the first chance to explain the residuals.
    order = sorted(point.typical, key=lambda name: _ODDS.get(name, _RARE))
    knobs = {name: [True] if stated.get(name) else [False, True] for name in order}
    best = climb(error, knobs, {name: name in start.layers or knobs[name][0] for name in order})
    return LayeredFit(point, tried[tuple(name for name in best if best[name])])


def _freed(
    point: Linearised, start: Variances, lengths: Collection[float] = _LENGTHS
) -> tuple[LayeredFit, float]:
    design = point.design.only(start.layers)
    fits = {}
    for length in lengths:
        regression = Regression(design, point.free_entries(length))
        fits[length] = LayeredFit(point, regression.fitted(start, start.layers | {ENTRIES: 0}))
    best = min(fits, key=lambda length: fits[length].posterior.cost)
    return fits[best], best


def _stepped(point: Linearised, pairs: Pairs, changes: Changes, matrix: Floats, rescale: bool) -> Linearised:
    """The next point, with the scales and weights that the pairs have under the fitted `matrix`."""
    scales = own_scales(pairs, matrix) if rescale else None
    factors: Floats = np.ones((len(pairs.spectra), 1)) if scales is None else scales.factors[:, None]
    scaled, middle = replace(pairs, spectra=pairs.spectra * factors), np.median(factors)
    weights = replace(pairs, readings=pairs.readings / factors).weights / factors[:, 0]
    misses = weights * rms(pairs.visible(scaled.misses(matrix)))
    if limit := _OUTLIER * np.median(misses):
        weights *= limit / np.maximum(misses, limit)
    if scales is not None:
        # The typical pair sets the matrix's units.
        changes = {**changes, "scale": changes.get("scale", 0) + np.log(middle)}
        scales, scaled = (
            replace(scales, factors=scales.factors / middle),
            replace(scaled, spectra=scaled.spectra / middle),
        )
    return replace(point, pairs=scaled, changes=changes, weights=weights, scales=scales)


def _settled(fit: LayeredFit, following: Linearised) -> bool:
    """Whether another step would see nearly the same readings, weights and scales as this one."""
    point, noise = fit.point, np.sqrt(fit.posterior.variances.noise.mean())
    reweighting = np.abs(np.log(following.weights / point.weights)).mean()
    if (point.scales is None) != (following.scales is None) or reweighting > 0.1:
        return False
    moved: Floats = (following.pairs.spectra - point.pairs.spectra) @ fit.matrix[:, :-1].T
    if point.known:
        moved = point.visible(point.pairs.spectra @ (following.matrix - fit.matrix)[:, :-1].T)
    return bool(rms((moved * point.weights[:, None]).ravel()) < 0.1 * noise)
