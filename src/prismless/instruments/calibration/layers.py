"""Calibration in layers. The given matrix is the prior mean, and a layer moves it only if the data ask.

Gauss-Newton steps linearise the Device. The evidence says which layers are needed and how large they are,
and held-out groups then shrink any that do not carry over to other spectra.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from prismless.arrays.rows import rms, unit_rows
from prismless.arrays.types import Floats
from prismless.instruments.calibration.references import Scales, own_scales
from prismless.instruments.calibration.regression import (
    ENTRIES,
    Design,
    FreeEntries,
    Posterior,
    Regression,
    Variances,
)
from prismless.instruments.devices.device import Changes, Device
from prismless.instruments.pairs import Pairs
from prismless.solvers.search import climb

DARK = "dark"
# -2 log of the prior odds of a layer: gains and a shift drift often, and the rest must show more.
_ODDS, _RARE = {"shift": 2.0, "scale": 4.0, "gain": 6.0}, 8.0
# Gains can hide a shift, which then harms other spectra. So beside them it is fitted unless clearly absent.
_SHIFT_WITH_GAINS = 4.0
# The typical dark level and change of a free entry, relative to a reading and to a row.
_TYPICAL = 0.01
# Correlation lengths of free entries, as shares of the range.
_LENGTHS = (1e-6, 0.01, 0.03, 0.1, 0.3)
# In typical sizes. Unchecked, these layers would explain real errors by steps far beyond their linear range.
_MOST_OPTICAL, _MOST_SMOOTH = 4.0, 20.0
_MOST_STEPS, _STEPS_WITHOUT_MATRIX = 6, 4
# Scales that vary less than this are found in turns with the matrix, since jointly they soak up other errors.
_ARBITRARY_SCALES, _MOST_JOINT_SCALES = 0.2, 1500
_SHRINKAGE = (1.0, 0.1, 0.01, 0.0)
# A pair whose residual is over this many times the median counts for less.
_OUTLIER = 2.0


@dataclass(frozen=True, eq=False)
class Linearised:
    """The regression for small steps from `changes`.

    pairs: with their spectra times `scales`, which is None unless each pair has its own.
    wanted: the layers that may be fitted. known: False if the device only stands in for a missing matrix.
    """

    device: Device
    pairs: Pairs
    wanted: Collection[str]
    known: bool
    changes: Changes
    weights: Floats
    scales: Scales | None = None

    @cached_property
    def matrix(self) -> Floats:
        return self.device.matrix(self.changes) * self.known

    @cached_property
    def typical(self) -> dict[str, float]:
        """The size of each layer that can be fitted, with those that each channel has for itself first."""
        parameters, stated = self.device.parameters, self.device.instrument.uncertainty
        names = [
            name for name in parameters if name in self.wanted and (name != "scale" or self.scales is None)
        ]
        sizes = {name: stated.get(name) or parameters[name].typical for name in names}
        if DARK in self.wanted:
            sizes[DARK] = _TYPICAL / np.median(self.weights)
        return {name: sizes[name] for name in sorted(sizes, key=lambda name: not self.is_own(name))}

    def is_own(self, name: str) -> bool:
        return name == DARK or self.device.parameters[name].per_channel

    @cached_property
    def slopes(self) -> dict[str, Floats]:
        """(term, channel, band + 1) for a change of the typical size."""
        dark = np.zeros((1, *self.matrix.shape))
        dark[..., -1] = 1
        return {
            name: size * (dark if name == DARK else self.device.slopes(name, self.changes))
            for name, size in self.typical.items()
        }

    @cached_property
    def start(self) -> dict[str, Floats]:
        """(channel, term) how far each layer has moved so far, in typical sizes."""
        return {
            name: np.broadcast_to(self.changes.get(name, 0) / size, self.slopes[name].shape[1::-1])
            for name, size in self.typical.items()
        }

    @cached_property
    def _light(self) -> Floats:
        return self.pairs.visible(
            self.pairs.spectra @ self.matrix[:, :-1].T if self.known else self.pairs.readings
        )

    def visible(self, readings: Floats, kept: Floats | float = 0.0) -> Floats:
        """`readings` (..., sample, channel) without an offset, and with `kept` of what own scales explain."""
        readings = self.pairs.visible(readings)
        if self.scales is None:
            return readings
        along = unit_rows(self._light)
        return readings - ((1 - kept) * np.einsum("...sc,sc->...s", readings, along))[..., None] * along

    @cached_property
    def design(self) -> Design:
        inputs = np.column_stack([self.pairs.spectra, np.ones(len(self.weights))]) * self.weights[:, None]
        # Without a matrix the readings are all there is to fit, so their own direction must stay.
        misses, kept = self.pairs.misses(self.matrix), np.ones(len(inputs))
        if self.scales is not None and self.known:
            # Scales that vary little still say something of the matrix: their spread acts as more noise.
            misses, kept = (
                misses + np.log(self.scales.factors)[:, None] * self._light,
                np.sqrt(self.scales.doubt),
            )
        target, columns = self.visible(misses * self.weights[:, None], kept), []
        for name, slopes in self.slopes.items():
            columns.append(
                inputs @ slopes.mT if self.is_own(name) else self.visible(inputs @ slopes.mT, kept)
            )
            target = target + np.einsum("tsc,ct->sc", columns[-1], self.start[name])
        names = np.repeat(list(self.slopes), [len(each) for each in columns])
        own = np.array([self.is_own(name) for name in names], bool)
        lost = int(self.pairs.offset) + int(self.scales is not None and self.known)
        largest = dict.fromkeys(self.device.optical, _MOST_OPTICAL**2) | {"sensitivity": _MOST_SMOOTH**2}
        return Design(inputs, np.concatenate([*columns, [target]]).T.copy(), names, own, lost, largest)

    def free_entries(self, length: float) -> FreeEntries:
        axis, response = self.device.instrument.axis, self.matrix[:, :-1]
        distance = np.abs(axis.in_steps[:, None] - axis.in_steps) * np.sqrt(3) / (length * len(axis))
        kernel = (1 + distance) * np.exp(-np.minimum(distance, 50))
        if self.known:
            # Bands that the instrument does not see stay unseen.
            size, shape = _TYPICAL * rms(response), rms(unit_rows(response).T) * np.sqrt(len(axis))
        else:
            shape, kernel = axis.widths / axis.widths.mean(), kernel + 1
            flat = np.abs(self.pairs.spectra) @ shape * self.weights
            size = rms((self.pairs.readings * self.weights[:, None]).T) / rms(flat)
        return FreeEntries(size, np.pad(kernel * np.outer(shape, shape), (0, 1)))


@dataclass(frozen=True, eq=False)
class LayeredFit:
    point: Linearised
    posterior: Posterior

    @property
    def regression(self) -> Regression:
        return self.posterior.regression

    @cached_property
    def values(self) -> dict[str, Floats]:
        """The change of each layer that was fitted, but for the free entries, as a Device takes it."""
        point, names = self.point, self.regression.design.names
        return {
            name: size * self.posterior.values[slice(None) if point.is_own(name) else 0, names == name]
            for name, size in point.typical.items()
            if self.posterior.variances.layers.get(name)
        }

    @property
    def changes(self) -> dict[str, Any]:
        kept = {name: value for name, value in self.point.changes.items() if name not in self.point.typical}
        return kept | {name: value for name, value in self.values.items() if name != DARK}

    @cached_property
    def entries(self) -> Floats:
        """(channel, band + 1) the change of the free entries."""
        if self.regression.free is None:
            return 0 * self.point.matrix
        return self.posterior.dual @ self.regression.design.inputs @ self.regression.free.kernel

    @cached_property
    def matrix(self) -> Floats:
        point, names, matrix = self.point, self.regression.design.names, self.point.matrix + self.entries
        for name, slopes in point.slopes.items():
            values = self.posterior.values[:, names == name] if name in names else 0
            matrix = matrix + np.einsum("ct,tcb->cb", values - point.start[name], slopes)
        return matrix

    @cached_property
    def _folds(self) -> list[tuple[Regression, Design]]:
        design, free = self.regression.design, self.regression.free
        return [(Regression(design[~held], free), design[held]) for held in self.point.pairs.folds]

    def _held_out(self, variances: Variances) -> Floats:
        residuals = np.empty_like(self.point.pairs.readings)
        for held, (regression, design) in zip(self.point.pairs.folds, self._folds, strict=True):
            residuals[held] = Posterior(regression, variances).misses(design)
        return self.point.visible(residuals / self.point.weights[:, None])

    def without_folds(self) -> list[Floats]:
        """The matrix as it is fitted without each fold."""
        variances = self.posterior.variances
        return [LayeredFit(self.point, Posterior(each, variances)).matrix for each, _ in self._folds]

    def checked(self) -> tuple[LayeredFit, Floats]:
        """The fit with its layers shrunk as far as held-out groups ask, and the residuals of those groups."""
        found, free = self.posterior.variances, self.regression.free is not None
        # With free entries each try costs more, so the other layers shrink together.
        knob = {name: "others" if free and name != ENTRIES else name for name in found.layers}
        knobs: dict[str, Any] = dict.fromkeys(reversed(knob.values()), _SHRINKAGE)
        if not self.point.known:
            knobs[ENTRIES] = (10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 1e-3)

        def shrunk(factors: dict[str, float]) -> Variances:
            layers = {name: size * factors[knob[name]] for name, size in found.layers.items()}
            return replace(found, layers={name: size for name, size in layers.items() if size})

        def error(factors: dict[str, float]) -> float:
            # Each departure from the evidence must gain half a per cent, or chance would choose it.
            departures = sum(factor != 1 for factor in factors.values())
            return self.point.pairs.error(self._held_out(shrunk(factors))) * (1 + 0.005 * departures)

        best = shrunk(climb(error, knobs, dict.fromkeys(knobs, 1.0)))
        return replace(self, posterior=Posterior(self.regression, best)), self._held_out(best)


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
    factors = np.ones((len(pairs.spectra), 1)) if scales is None else scales.factors[:, None]
    scaled, middle = replace(pairs, spectra=pairs.spectra * factors), np.median(factors)
    weights = replace(pairs, readings=pairs.readings / factors).weights / factors[:, 0]
    misses = weights * rms(pairs.visible(scaled.misses(matrix)))
    if limit := _OUTLIER * np.median(misses):
        weights = weights * limit / np.maximum(misses, limit)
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
    if (point.scales is None) != (following.scales is None) or np.abs(
        np.log(following.weights / point.weights)
    ).mean() > 0.1:
        return False
    moved = (following.pairs.spectra - point.pairs.spectra) @ fit.matrix[:, :-1].T
    if point.known:
        moved = point.visible(point.pairs.spectra @ (following.matrix - fit.matrix)[:, :-1].T)
    return bool(rms((moved * point.weights[:, None]).ravel()) < 0.1 * noise)
