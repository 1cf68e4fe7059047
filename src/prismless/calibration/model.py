"""The model of a device's errors, and its linear form for small steps.

Pair p has the reference spectrum x_p, the exposure t_p, and the counts n_p above the dark level:

    curve(n_p) / t_p = (A(θ) + E) (a_p x_p - β) + b(θ) + d / t_p + o_p + noise

A(θ) and b(θ) are the response and background of the Device, whose parameters θ are 0 for the matrix as given.
The other corrections are the free entries E, the dark levels d, the references' baseline β and the terms
of the curve. Each correction has a Gaussian prior about zero. Each pair may have a scale a_p, and an offset
o_p if the instrument says so. The noise is Gaussian, with the standard deviation σ_c / w_p in channel c.

docs/calibration.md gives the priors, and says how the corrections and their sizes are chosen.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from prismless.arrays.rows import dots, rms, unit_rows
from prismless.arrays.types import Flags, Floats
from prismless.calibration.pairs import Pairs
from prismless.calibration.references import Scales
from prismless.calibration.regression import ENTRIES, Design, Posterior
from prismless.instruments.devices.device import Changes, Device
from prismless.instruments.response_curve import ResponseCurve

DARK, BASELINE, CURVE = "dark", "baseline", "curve"
# The typical dark level, baseline and change of a free entry, relative to a reading, a spectrum and a row.
_TYPICAL = 0.01
# The typical size of the curve's terms in u, u² and u³.
_CURVE_TERMS = np.array([0.1, 0.05, 0.05])
# In typical sizes. Unchecked, these would explain real errors by steps far beyond their linear range.
_MOST_OPTICAL, _MOST_SMOOTH = 4.0, 20.0
# So few rows of a kernel stay in the cache. The whole one of 8192 bands would take half a gigabyte.
_BLOCK_ROWS = 32


def times_kernel(rows: Floats | None, places: Floats, correlation: Callable[[Floats], Floats]) -> Floats:
    """`rows @ K` for `K[i, j] = correlation(|places[i] - places[j]|)`, without storing K. None gives K."""
    blocks = np.split(places, range(_BLOCK_ROWS, len(places), _BLOCK_ROWS))
    columns = (correlation(np.abs(places[:, None] - block)) for block in blocks)
    return np.hstack([each if rows is None else rows @ each for each in columns])


@dataclass(frozen=True, eq=False)
class Point:
    """The model, linearised at `changes`. A matrix here has the background as its last column.

    Attributes
    ----------
    given
        The pairs, without their scales and without the curve.
    known
        False if the device only stands in for a missing matrix, so that A is zero.
    corrections
        Those that may be fitted.
    latest
        The matrix of the step before, with all its corrections.
    length
        The correlation length of the free entries, as a share of the range.
    rescale
        Whether the pairs may have scales of their own.
    """

    device: Device
    given: Pairs
    known: bool
    corrections: Collection[str]
    changes: Changes
    latest: Floats
    weights: Floats
    scales: Scales | None = None
    length: float = 0.0
    rescale: bool = True
    _spreads: dict[tuple[float, bytes], Floats] = field(default_factory=dict)

    @cached_property
    def pairs(self) -> Pairs:
        """The pairs with the spectra a_p x_p."""
        if self.scales is None:
            return self.given
        return replace(self.given, spectra=self.given.spectra * self.scales.factors[:, None])

    @cached_property
    def matrix(self) -> Floats:
        matrix = self.device.matrix(self.changes)
        matrix[:, :-1] *= self.known
        return matrix

    @cached_property
    def light(self) -> Floats:
        """(pair, channel) the part of each reading that its spectrum causes."""
        return self.pairs.visible(self.pairs.spectra @ self.latest[:, :-1].T)

    def is_own(self, name: str) -> bool:
        """Whether each channel has its own terms of this correction."""
        return name == DARK or (name in self.device.parameters and self.device.parameters[name].per_channel)

    @cached_property
    def typical(self) -> dict[str, float]:
        """The typical size of each correction that has terms, with the channels' own first."""
        stated = self.device.instrument.uncertainty
        sizes = {name: stated.get(name) or each.typical for name, each in self.device.parameters.items()}
        sizes[DARK] = _TYPICAL / float(np.median(self.weights))
        sizes[BASELINE] = _TYPICAL * float(np.median(rms(self.pairs.spectra)))
        sizes[CURVE] = 1.0
        if self.scales is not None:
            del sizes["scale"]  # The median pair sets it.
        names = sorted(sizes, key=lambda name: not self.is_own(name))
        return {name: sizes[name] for name in names if name in self.corrections}

    @property
    def fitted(self) -> list[str]:
        """The corrections of the regression at this point."""
        return [*self.typical, *[ENTRIES] * (ENTRIES in self.corrections)]

    @cached_property
    def slopes(self) -> dict[str, Floats]:
        """(term, channel, band + 1) the change of the matrix for a typical size of each term."""
        constants = {DARK: 1.0, BASELINE: -self.latest[:, :-1].sum(axis=1)}
        slopes = {}
        for name, size in self.typical.items():
            if name in self.device.parameters:
                slopes[name] = size * self.device.slopes(name, self.changes)
            else:
                slopes[name] = np.zeros((len(_CURVE_TERMS) if name == CURVE else 1, *self.matrix.shape))
                slopes[name][..., -1] = size * constants.get(name, 0.0)
        return slopes

    @cached_property
    def start(self) -> Floats:
        """(channel, term) how far each term has moved at this point, in typical sizes."""
        each = [
            np.broadcast_to(self.changes.get(name, 0) / size, self.slopes[name].shape[1::-1])
            for name, size in self.typical.items()
        ]
        return np.hstack([self.matrix[:, :0], *each])

    @cached_property
    def curve_basis(self) -> tuple[float, Floats, Floats]:
        """The full scale, u to the power of each term (term, pair, channel), and each term's mean slope.

        A curve that flattens the readings also flattens their noise, and would always seem to fit better.
        So the mean slope is taken off each term, which keeps the likelihood's Jacobian at 1 to first order.
        """
        counts, valid = self.pairs.counts, ~self.pairs.clipped
        orders = np.arange(1, len(_CURVE_TERMS) + 1)
        powers = np.clip(counts / counts[valid].max(), 0, 1) ** orders[:, None, None]
        return float(counts[valid].max()), powers, (orders + 1) * powers[:, valid].mean(axis=1)

    def visible(self, values: Floats, kept: Floats | float = 0.0) -> Floats:
        """As `Pairs.visible`, and with only the share `kept` of what the pairs' own scales could explain."""
        values = self.pairs.visible(values)
        if self.scales is None:
            return values
        along = unit_rows(self.light)
        return values - ((1 - kept) * dots(values, along))[..., None] * along

    @cached_property
    def design(self) -> Design:
        """The regression. The terms' prior is about the given matrix, so the target includes `start`."""
        pairs, weights, valid = self.pairs, self.weights[:, None], ~self.pairs.clipped
        residuals, kept = pairs.residuals(self.matrix), np.ones(len(weights))
        own_scales = self.scales is not None and self.known
        if self.scales is not None and own_scales:
            # The scales are integrated out: their spread acts as more noise along each reading.
            residuals = residuals + np.log(self.scales.factors)[:, None] * self.light
            kept = np.sqrt(self.scales.noise_share)
        inputs, columns = np.column_stack([pairs.spectra, np.ones(len(weights))]), []
        for name, slopes in self.slopes.items():
            effects = inputs @ slopes.mT
            if name == DARK:
                effects *= pairs.dark_factor
            if name == CURVE:
                _, powers, mean_slopes = self.curve_basis
                effects = (
                    (mean_slopes - powers.T).T * (pairs.readings - pairs.dark) * _CURVE_TERMS[:, None, None]
                )
            # Removing an offset or a scale would tie own terms together, so it is left to the next step.
            columns.append(effects * valid if self.is_own(name) else self.visible(effects, kept))
        names = np.repeat(list(self.slopes), [len(each) for each in columns])
        effects = np.concatenate([np.zeros((0, *residuals.shape)), *columns])
        target = self.visible(residuals, kept) + np.einsum("tpc,ct->pc", effects, self.start)
        removed = (pairs.offset + own_scales) / valid.sum(axis=1)
        spectra = pairs.spectra * weights if ENTRIES in self.corrections else weights[:, :0]
        return Design(
            columns=(np.concatenate([effects, [target]]) * weights).T.copy(),
            names=names,
            own=np.array([self.is_own(name) for name in names], bool),
            counts=valid.T * (1 - removed),
            largest=dict.fromkeys([*self.device.optical, "width", CURVE], _MOST_OPTICAL**2)
            | dict.fromkeys(["sensitivity", "channel_shift"], _MOST_SMOOTH**2),
            spectra=spectra,
            spread=self._spread * weights if spectra.size else spectra,
            entry_size=self._entry_prior[0],
        )

    @cached_property
    def _entry_prior(self) -> tuple[Floats, Floats]:
        """The typical change of a free entry is the product of these, (channel,) and (band,)."""
        axis, response = self.device.instrument.axis, self.matrix[:, :-1]
        if self.known:
            # Bands that the instrument does not see stay unseen.
            return _TYPICAL * rms(response), rms(unit_rows(response).T) * np.sqrt(len(axis))
        # A flat row of this height would give readings of the size that they have.
        shape, pairs = axis.widths / axis.widths.mean(), self.pairs
        flat = np.abs(pairs.spectra) @ shape * self.weights
        return rms((pairs.readings - pairs.dark).T * self.weights) / rms(flat), shape

    @property
    def _spread(self) -> Floats:
        """The spectra times K. The time grows with the square of the bands, so later points share it."""
        key = self.length, self._entry_prior[1].tobytes()
        if key not in self._spreads:
            self._spreads[key] = self.entry_kernel(self.given.spectra)
        return self._spreads[key] * (1 if self.scales is None else self.scales.factors[:, None])

    def entry_kernel(self, rows: Floats | None = None) -> Floats:
        """K, or `rows @ K`: a Matérn kernel of order 3/2. Without a matrix, a row's level is unknown too."""
        axis, shape = self.device.instrument.axis, self._entry_prior[1]

        def matern(distance: Floats) -> Floats:
            return (1 + distance) * np.exp(-np.minimum(distance, 50)) + (not self.known)

        places = axis.in_steps * np.sqrt(3) / (self.length * len(axis))
        if rows is None:
            return times_kernel(None, places, matern) * shape * shape[:, None]
        return times_kernel(rows * shape, places, matern) * shape


@dataclass(frozen=True, eq=False)
class Fit:
    """A posterior of the model at one point.

    withheld: corrections that are fitted, so that they do not bias the others, but that are not applied.
    """

    point: Point
    posterior: Posterior
    withheld: frozenset[str] = frozenset()

    @property
    def corrections(self) -> set[str]:
        """Those that are applied."""
        return set(self.posterior.variances.sizes) - self.withheld

    @property
    def cost(self) -> float:
        """-2 log evidence of the readings themselves, which compares fits with other weights or scales."""
        point, noise = self.point, self.posterior.variances.noise.mean()
        cost = self.posterior.cost - 2 * np.log(point.weights) @ np.sum(~point.pairs.clipped, axis=1)
        if point.scales is None:
            return float(cost)
        # The regression left out the direction along each reading.
        spread = point.scales.spread * (point.scales.noise_share < 1) * point.weights
        return float(cost + np.log(noise + spread**2 * dots(point.light, point.light)).sum())

    def terms(self, name: str) -> Flags:
        return self.point.design.names == name

    @cached_property
    def values(self) -> dict[str, Floats]:
        """The mean of each correction that has terms: (channel, term) or (term,), in its own unit."""
        return {
            name: size
            * self.posterior.values[slice(None) if self.point.is_own(name) else 0, self.terms(name)]
            for name, size in self.point.typical.items()
            if name in self.corrections
        }

    @property
    def changes(self) -> dict[str, Any]:
        """The Device's parameters: those that were fitted, and those that were held fixed."""
        point = self.point
        fixed = {name: value for name, value in point.changes.items() if name not in point.typical}
        return fixed | {name: value for name, value in self.values.items() if name in point.device.parameters}

    def effect(self, steps: Floats) -> Floats:
        """The change of the matrix for `steps` (..., channel, term), which are in typical sizes."""
        slopes = np.concatenate([np.zeros((0, *self.point.matrix.shape)), *self.point.slopes.values()])
        return np.einsum("...ct,tcb->...cb", steps, slopes)

    @cached_property
    def matrix(self) -> Floats:
        """The fitted matrix, for readings that went through the curve as `curve_basis` has it."""
        applied = self.posterior.values * ~np.isin(self.point.design.names, list(self.withheld))
        matrix = self.point.matrix + self.effect(applied - self.point.start)
        matrix[:, : self.posterior.entries.shape[1]] += self.posterior.entries
        return matrix

    @cached_property
    def slope_at_zero(self) -> float:
        """Of the fitted curve. A Sensor's curve has a slope of 1 there, so the matrix is divided by this."""
        terms = self.posterior.values[0, self.terms(CURVE)]
        return float(1 - self.point.curve_basis[2] @ (terms * _CURVE_TERMS)) if len(terms) else 1.0

    @property
    def is_possible(self) -> bool:
        """Whether the tilt, which is the square of an angle, is not negative, and the curve always rises."""
        rises = self.slope_at_zero > 0 and (self.curve is None or self.curve.rises)
        return rises and np.all(self.values.get("tilt", 0) >= 0).item()

    @cached_property
    def curve(self) -> ResponseCurve | None:
        if CURVE not in self.values or self.slope_at_zero <= 0:
            return None
        terms = self.values[CURVE] * _CURVE_TERMS / self.slope_at_zero
        return ResponseCurve(terms=tuple(terms), full_scale=self.point.curve_basis[0])

    @property
    def dark(self) -> Floats:
        """(channel,) the fitted dark levels, which `matrix` holds as they are at an exposure of 1."""
        return self.values[DARK][:, 0] if DARK in self.values else np.zeros(len(self.matrix))

    def linear(self, pairs: Pairs) -> Pairs:
        """`pairs` with the readings that `matrix` predicts."""
        signal = (pairs.through(self.curve).readings - pairs.dark) * self.slope_at_zero
        return replace(pairs, readings=pairs.dark + signal + self.dark * (1 - pairs.dark_factor))
