"""A response from a monochromator or laser scan.

Each channel's response is a Gaussian process that was seen through the source's line. Its smoothness and
its noise maximise the evidence. For the step at λ with the power P:

    (counts - dark) / P = ∫ line(λ' - λ) response(λ') dλ' + noise,    noise ~ N(0, σ² / P^(2 exponent))

The kernel is a constant plus Gaussians at six scales, each half as long as the one before.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.profiles import FWHM_PER_SIGMA
from prismless.arrays.rows import rms
from prismless.arrays.types import Flags, Floats, finite_array
from prismless.errors import InputError, warn
from prismless.instruments.entry_error import EntryError
from prismless.instruments.instrument import Instrument
from prismless.instruments.raw import Raw, linear_readings
from prismless.instruments.readings import placeholder
from prismless.solvers.search import climb

_KNOBS: dict[str, list[float]] = {
    "length": [2 ** (half / 2) for half in range(-2, 15)],  # in steps
    # Each of five ever finer scales has this share of the variance of the one before.
    "detail": [0.0, 1 / 1024, 1 / 256, 1 / 64, 1 / 16, 1 / 4],
    # A reading's noise is constant (1), shot noise (0.5) or in proportion to the power (0).
    "exponent": [0.0, 0.5, 1.0],
}
_SIGNAL_TO_NOISE = 10 ** np.arange(-1, 11, 0.2)
# Without repeats only roughness shows noise, and more than this share of a channel is its own structure.
_MOST_NOISE = 0.1
_SEARCHED_STEPS = 256
# One solve would cost the cube of the steps, so a long scan is solved in stretches that fade into each other.
# The overlap is the longest correlation length.
_STRETCH, _OVERLAP = 512, 128
# A dark level below this share of the mean reading is not looked for. One that is found must stand out of
# the scatter by this many standard deviations.
_HARMLESS_DARK, _CLEAR_OF_SCATTER = 0.03, 3.0


def from_scan(
    readings: ArrayLike,
    *,
    wavelength: ArrayLike | None = None,
    wavenumber: ArrayLike | None = None,
    power: ArrayLike | None = None,
    dark: ArrayLike | None = None,
    linewidth: float | None = None,
    exposure: Any = None,
    saturation: float | None = None,
) -> Instrument:
    """Build an instrument from readings of a narrow source at many wavelengths.

    Parameters
    ----------
    readings : (step, channel) array
        Raw counts.
    wavelength, wavenumber : (step,) array
        The source's place at each step, in nm or cm-1 and in any order. Repeats are averaged.
    power : (step,) array, optional
        The source's power, or a DataArray on an axis of its own. Spectra then come out in that unit for
        each nm or cm-1.
    dark : array, optional
        A reading without light, several such frames, or one for each step. Give 0 if there is none.
    linewidth : float, optional
        The source's full width at half maximum, in the unit of the axis.
    exposure, saturation : optional
        As in `fit`.

    Returns
    -------
    Instrument
        With a band for each distinct step, and with the error that the scan leaves.
    """
    kind, places, readings = _places(readings, wavelength, wavenumber)
    axis = SpectralAxis(np.unique(places), kind)
    raw = Raw(dark, exposure, saturation)
    linear = linear_readings(
        placeholder(axis, readings, "readings"), readings, raw, places.size, is_scan=True
    )
    blank, values = linear.instrument, linear.readings.values - linear.instrument.background
    if places.shape != (len(values),):
        raise InputError(f"there are {len(values)} readings for {places.size} steps; steps are rows")
    if not values.any():
        raise InputError("the scan holds no signal above its dark reading")
    if linewidth is not None and not 0 <= linewidth < np.ptp(places):
        raise InputError(f"linewidth must be from 0 to the scan's range, in {axis.units}; it is {linewidth}")
    powers = _powers(power, places, axis)
    if dark is None:
        _check_for_dark(values * linear.exposure[:, None], powers * linear.exposure)
    blur, all_steps = (linewidth or 0) / FWHM_PER_SIGMA, np.ones(len(places))
    scan = _Scan(places, values / powers[:, None], powers / powers.max(), blur, all_steps)
    if linear.clipped.any():
        scan = _with_clipped_values_predicted(scan, linear.clipped)
    density, std, shape = scan.posterior(scan.smoothness())
    response = density * axis.widths
    size = std / np.where(response.any(axis=1), rms(response), np.inf)
    shape *= axis.widths
    shape *= axis.widths[:, None]
    error = EntryError.of(size, np.pad(shape, (0, 1)))
    return blank.replace(response=response, entry_error=error)


def _check_for_dark(counts: Floats, powers: Floats) -> None:
    """A dark level that is left in a scan becomes a part of every row, and no error of the fit shows it."""
    lowest, least = counts.min(axis=1), _HARMLESS_DARK * counts.mean()
    advice = "give a dark reading, or a dark of 0 if it is subtracted already"
    if powers.max() > 2 * powers.min():
        # What the dimmest channel reads of the light goes with the power. A dark level does not.
        slope, level = np.polyfit(powers, lowest, 1)
        is_steady = level > _CLEAR_OF_SCATTER * np.std(lowest - slope * powers)
    else:
        level = lowest.mean()
        is_steady = lowest.std() < _HARMLESS_DARK * level
    if is_steady and level > least:
        raise InputError(f"the scan seems to hold a dark level of about {level:.3g}: {advice}")
    if (floor := np.median(counts.min(axis=0))) > least:
        warn(f"most channels never read below {floor:.3g}, which is taken for light: {advice}")


def _with_clipped_values_predicted(scan: "_Scan", clipped: Flags) -> "_Scan":
    """The scan with each clipped value replaced by what the other steps say of it."""
    spoiled, band = clipped.any(axis=1), np.unique(scan.places, return_inverse=True)[1]
    lost = np.bincount(band, ~spoiled) == 0
    if (lost[1:] & lost[:-1]).any():
        raise InputError(f"{spoiled.sum():,} steps have saturated channels, some in a row: expose them less")
    others = replace(scan, trust=np.where(spoiled, 1e-9, 1))
    predicted = others.posterior(others.smoothness())[0].T[band]
    return replace(scan, values=np.where(clipped, np.maximum(predicted, scan.values), scan.values))


def _places(readings: Any, wavelength: Any, wavenumber: Any) -> tuple[Any, Floats, Any]:
    """The kind of axis, each step's place in nm or cm-1, and the readings with their steps first."""
    given = {"wavelength": wavelength, "wavenumber": wavenumber}
    given = {kind: values for kind, values in given.items() if values is not None} or {
        kind: readings[kind] for kind in given if kind in getattr(readings, "coords", {})
    }
    if len(given) != 1:
        raise InputError("give the scan's wavelength (nm) or its wavenumber (cm-1), one for each reading")
    ((kind, values),) = given.items()
    if hasattr(readings, "dims") and getattr(values, "dims", [None])[0] in readings.dims:
        readings = readings.rename({values.dims[0]: "sample"}).transpose("sample", ...)
    distinct, step = np.unique(finite_array(values, kind), return_inverse=True)
    units = getattr(values, "attrs", {}).get("units", "nm" if kind == "wavelength" else "cm-1")
    axis = SpectralAxis.in_units(distinct, units)
    return axis.kind, axis.values[step], readings


def _powers(power: Any, places: Floats, axis: SpectralAxis) -> Floats:
    values = np.ones(1) if power is None else finite_array(power, "power").ravel()
    source = next(
        (power[kind] for kind in ("wavelength", "wavenumber") if kind in getattr(power, "coords", {})), None
    )
    if source is not None:
        kind, known, _ = _places(None, *((source, None) if source.name == "wavelength" else (None, source)))
        if kind != axis.kind or known.shape != values.shape:
            raise InputError(f"power must be one value for each {axis.kind}")
        if not np.array_equal(known, places):
            if (
                places.min() < known.min() - axis.widths[0] / 2
                or places.max() > known.max() + axis.widths[-1] / 2
            ):
                raise InputError(f"power covers {known.min():g}-{known.max():g}, but the scan has {axis}")
            values = np.interp(places, np.sort(known), values[np.argsort(known)])
    if len(values) not in (1, len(places)):
        raise InputError(f"there are {len(values)} powers for {len(places)} steps")
    if values.min() <= 0:
        raise InputError(f"power must be positive and linear, not in dBm; it holds {values.min():g}")
    return values * np.ones(len(places))


@dataclass(frozen=True, eq=False)
class _Stretch:
    """Some bands and their share in the result; the modes (band, mode), their variances and their amounts."""

    bands: slice
    share: Floats
    modes: Floats
    variances: Floats
    amounts: Floats


@dataclass(frozen=True, eq=False)
class _Scan:
    """Each step's place, reading (channel,) for unit power, power and weight; and the line's sigma."""

    places: Floats
    values: Floats
    power: Floats
    blur: float
    trust: Floats

    def smoothness(self) -> dict[str, float]:
        """The settings with the best evidence. In a long scan the brightest stretch stands for all."""
        bands, step = np.unique(self.places, return_inverse=True)
        signal = np.bincount(step, rms(self.values))
        first = np.convolve(signal, np.ones(min(_SEARCHED_STEPS, len(bands))), "valid").argmax()
        kept = (first <= step) & (step < first + _SEARCHED_STEPS)
        part = _Scan(self.places[kept], self.values[kept], self.power[kept], self.blur, self.trust[kept])
        start = {"length": 4.0, "detail": 1 / 64, "exponent": 0.5}
        return climb(lambda settings: part._fit(settings, self._step)[0], _KNOBS, start)

    @property
    def _step(self) -> float:
        return float(np.median(np.diff(np.unique(self.places))))

    def _kernel(self, settings: dict[str, float], step: float, stretch: slice, blurs: int) -> Floats:
        """The covariance between bands, with none, one or both of its sides seen through the line."""
        bands = np.unique(self.places)[stretch]
        distance = (bands[:, None] - bands) ** 2
        kernel = np.ones_like(distance)
        for level in range(6 if settings["detail"] else 1):
            length = settings["length"] * step / 2**level
            spread = length**2 + blurs * self.blur**2
            bell = np.exp(-np.minimum(distance / (2 * spread), 100))
            kernel += settings["detail"] ** level * length / np.sqrt(spread) * bell
        return kernel

    def _stretches(self, count: int, step: float) -> list[tuple[slice, Floats]]:
        """Runs of the `count` bands, each with its share in them. The shares of a band add up to 1."""
        edges = np.linspace(0, count, math.ceil(count / _STRETCH) + 1).astype(int)
        past = np.clip((np.arange(count) - edges[1:-1, None]) / _OVERLAP + 0.5, 0, 1)
        shares = -np.diff(np.sin(np.pi / 2 * past) ** 2, axis=0, prepend=1, append=0)
        margin = _OVERLAP + int(3 * self.blur / step)
        runs = [slice(max(first - margin, 0), last + margin) for first, last in pairwise(edges)]
        return [(run, share[run]) for run, share in zip(runs, shares, strict=True)]

    def _fit(self, settings: dict[str, float], step: float) -> tuple[float, list[_Stretch], Floats, Floats]:
        """The cost, the stretches, and each channel's ratio of signal to noise and its noise."""
        band = np.unique(self.places, return_inverse=True)[1]
        weights = self.trust * self.power ** (2 * settings["exponent"])
        weights /= weights.mean()
        total = np.bincount(band, weights)
        means = np.array([np.bincount(band, weights * column) for column in self.values.T]).T / total[:, None]
        scatter = weights @ (self.values - means[band]) ** 2
        stretches, squares, volume = [], scatter, -np.log(weights).sum()
        for bands, share in self._stretches(len(total), step):
            root = np.sqrt(total[bands])[:, None]
            variances, modes = np.linalg.eigh(root * self._kernel(settings, step, bands, 2) * root.T)
            variances, modes = variances.clip(0), root * modes
            amounts, spread = modes.T @ means[bands], 1 + np.outer(_SIGNAL_TO_NOISE, variances)
            squares = squares + share.mean() / spread @ amounts**2
            volume = volume + share.mean() * np.log(spread).sum(axis=1, keepdims=True)
            stretches.append(_Stretch(bands, share, modes, variances, amounts))
        noise = squares / len(band) + np.finfo(float).tiny
        costs = np.log(noise) + volume / len(band)
        measured = 2 * scatter / max(len(band) - len(total), 1)
        costs[:-1][noise[:-1] > np.maximum((_MOST_NOISE * rms(means.T)) ** 2, measured)] = np.inf
        best, channels = costs.argmin(axis=0), np.arange(len(scatter))
        cost = np.exp(costs[best, channels][means.any(axis=0)].mean())
        return float(cost), stretches, _SIGNAL_TO_NOISE[best], noise[best, channels]

    def posterior(self, settings: dict[str, float]) -> tuple[Floats, Floats, Floats]:
        """The mean (channel, band), and its error: a size for each channel and a covariance of the bands."""
        _, stretches, ratio, noise = self._fit(settings, self._step)
        count, typical = len(np.unique(self.places)), np.median(ratio)
        mean, shape, left = np.zeros((count, len(ratio))), np.zeros((count, count)), np.zeros(len(ratio))
        for each in stretches:
            prior, blurred = (self._kernel(settings, self._step, each.bands, blurs) for blurs in (0, 1))
            seen, gain = blurred @ each.modes, 1 / (1 / ratio + each.variances[:, None])
            mean[each.bands] += each.share[:, None] * (seen @ (each.amounts * gain))
            error = prior - (seen / (1 / typical + each.variances)) @ seen.T
            shape[each.bands, each.bands] += error * np.sqrt(np.outer(each.share, each.share))
            left += each.share @ prior.diagonal() - each.share @ seen**2 @ gain
        return mean.T, np.sqrt(noise * ratio * np.abs(left / np.trace(shape))), shape
