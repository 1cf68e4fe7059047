"""What may be wrong with the pairs themselves: their units, scales, wavelengths, range and order."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.groups import Numbers, deal
from prismless.arrays.resample import spectra_on
from prismless.arrays.rows import dots, evenly, rms, unit_rows
from prismless.arrays.types import Floats
from prismless.calibration.pairs import Pairs
from prismless.errors import InputError, warn
from prismless.instruments.devices.device import shifted
from prismless.instruments.devices.physical import device_of
from prismless.instruments.instrument import Instrument
from prismless.solvers.ridge import CrossValidation, Kernel

# A factor beyond this is a change of units or of exposure, and not a drift.
OTHER_UNITS = 1.2
# A lamp's flicker, a drift of the gains and the usual error of a reference all stay below this.
MOST_DRIFT = 0.1
# Real residuals are correlated, and count as about this many independent channels.
_INDEPENDENT = 10
# Pairs have their own scales where those explain this many times what one direction would by chance.
_BEYOND_CHANCE = 4.0
# About three standard deviations, in median deviations.
_ODD_TIMES = 4.5
# The search for a shift covers this share of the range each way. Its best must gain this -2 log likelihood.
_FARTHEST_SHIFT, _SHIFT_EVIDENCE = 0.1, 25.0
# These checks need few pairs, and their time grows fast with more.
_MOST_SEARCHED, _MOST_PREDICTED = 16, 300
# With fewer pairs, a prediction from the others fails or succeeds by chance.
_FEWEST_PREDICTED = 8


def in_units_of(instrument: Instrument, pairs: Pairs) -> tuple[Instrument, float]:
    """The instrument in the units of the pairs, and the factor. The device's own emission gets its own."""
    device, weights = device_of(instrument), pairs.weights[:, None]
    emitted = 0 * instrument.background
    if "emission" in device.parameters:
        emitted = device.slopes("emission")[0, :, -1]
    dark = instrument.background - emitted
    dark *= np.linalg.norm(dark) > 1e-9 * np.linalg.norm(emitted)
    parts = np.array(np.broadcast_arrays(pairs.spectra @ instrument.response.T, emitted, dark))
    columns = (pairs.visible(parts) * weights).reshape(3, -1)
    sizes = np.linalg.norm(columns, axis=1) + np.finfo(float).tiny
    target = (pairs.visible(pairs.readings) * weights).ravel()
    light, emission, _ = np.linalg.lstsq(columns.T / sizes, target)[0] / sizes
    if light <= 0:
        raise _unrelated()
    if 1 / OTHER_UNITS < light < OTHER_UNITS:
        return instrument, 1.0
    return device.at({"scale": np.log(light), "emission": emission - 1}), float(light)


@dataclass(frozen=True, eq=False)
class Scales:
    """(pair,) each pair's factor, and the share of a misfit in its size that is still put down to noise."""

    factors: Floats
    noise_share: Floats

    @property
    def spread(self) -> float:
        return float(np.std(np.log(self.factors)))


def own_scales(pairs: Pairs, matrix: Floats) -> Scales | None:
    """The factors that make the spectra agree with `matrix`, or None if they need none."""
    light, residuals = pairs.visible(pairs.spectra @ matrix[:, :-1].T), pairs.residuals(matrix)
    power = dots(light, light) + np.finfo(float).tiny
    excess = dots(residuals, light) / power
    usable, channels = light.any(axis=1) & (excess > -1), light.shape[1]
    if usable.sum() < 2 or channels < 4:
        return None
    # What is left across a reading shows how large a misfit along it would be by chance.
    across = np.sum((residuals - excess[:, None] * light) ** 2, axis=1) / power + 1e-20
    independent, centre = min(channels - 1, _INDEPENDENT), np.median(excess[usable])
    apart = excess - centre
    if np.mean((apart**2 / (apart**2 + across))[usable]) > _BEYOND_CHANCE / (_BEYOND_CHANCE + independent):
        # A weak pair says little of its scale, and is drawn to that of the others.
        variance = np.mean(apart[usable] ** 2)
        trust = usable * variance / (variance + across / independent)
    else:
        # Single pairs may still have one, as after a wrong exposure.
        least = max(_ODD_TIMES * np.median(np.abs(apart[usable])), MOST_DRIFT)
        trust = 1.0 * (usable & (apart**2 > np.maximum(across, least**2)))
    return Scales(1 + centre + trust * apart, 1 - trust) if trust.any() else None


def agreeing_spectra(pairs: Pairs, scales: Scales | None) -> Floats:
    """The references for methods to learn from. Only a scale that is clearly a pair's own is taken out.

    A small one may be the device's doing, and so may one that the shape of the reading predicts.
    """
    if scales is None:
        return pairs.spectra
    logs = np.log(scales.factors)
    if np.median(np.abs(logs)) < MOST_DRIFT / 2:
        odd = np.abs(logs) > max(_ODD_TIMES * np.median(np.abs(logs)), MOST_DRIFT)
        return pairs.spectra * np.where(odd, scales.factors, 1)[:, None]
    shapes = unit_rows(pairs.visible(pairs.readings - pairs.dark))
    if _predicted_share(shapes, logs[:, None], pairs.groups) > 0.5:
        return pairs.spectra
    return pairs.spectra * scales.factors[:, None]


def _predicted_share(inputs: Floats, targets: Floats, groups: Numbers) -> float:
    """The share of the targets' variance that a kernel regression predicts for held-out pairs."""
    rows = evenly(len(inputs), _MOST_PREDICTED)
    inputs, targets = inputs[rows], targets[rows] - targets[rows].mean(axis=0)
    if len(rows) < _FEWEST_PREDICTED or not np.ptp(inputs, axis=0).any() or not targets.any():
        return np.nan
    # The kernel needs only distances. Turned like this, spectra have no more columns than there are pairs.
    inputs = np.transpose(np.linalg.qr(inputs.T, mode="r"))
    labels = groups[rows] if len(set(groups[rows])) >= _FEWEST_PREDICTED else rows
    validation, folds = CrossValidation(inputs, targets, Kernel(length=4.0)), deal(labels, _FEWEST_PREDICTED)
    left = min(np.sum(validation.residuals(folds, ridge) ** 2) for ridge in 10.0 ** np.arange(-6, 2))
    return float(1 - left / np.sum(targets**2))


def common_shift(instrument: Instrument, pairs: Pairs) -> float:
    """How far in nm the response must move to fit the pairs at any scale, searched for widely; or 0."""
    from scipy.optimize import minimize_scalar

    firsts = np.unique(pairs.groups, return_index=True)[1]
    pairs = pairs[
        np.isin(np.arange(len(pairs.groups)), firsts[evenly(len(firsts), _MOST_SEARCHED, down=True)])
    ]
    readings, order = (
        unit_rows(pairs.visible(pairs.readings - instrument.background)),
        np.argsort(instrument.axis.nm),
    )
    nm, spectra, response = instrument.axis.nm[order], pairs.spectra[:, order], instrument.response[:, order]

    def misfit(shift: float) -> float:
        moved = np.array([np.interp(nm + shift, nm, spectrum) for spectrum in spectra])
        cosines = dots(unit_rows(pairs.visible(moved @ response.T)), readings).clip(0)
        return float(np.mean(np.log(1 - cosines**2 + 1e-8)))

    step = np.ptp(nm) / min(len(nm), 1000)
    reach = int(_FARTHEST_SHIFT * np.ptp(nm) / step)
    start = min(step * np.arange(-reach, reach + 1), key=misfit)
    best = minimize_scalar(misfit, bounds=(start - step, start + step), options={"xatol": step / 100})
    # The errors of a matrix repeat from pair to pair, so more pairs are not more evidence.
    gain = (misfit(0.0) - best.fun) * min(instrument.channels, 3 * _INDEPENDENT)
    return float(best.x) if gain > _SHIFT_EVIDENCE else 0.0


def without_shift(pairs: Pairs, spectra: Any, axis: SpectralAxis, shift_nm: float) -> Pairs:
    """The pairs with `shift_nm` taken off the wavelengths of their `spectra`."""
    own = SpectralAxis.of(spectra) if hasattr(spectra, "coords") else None
    wanted = SpectralAxis(SpectralAxis(axis.nm + shift_nm).expressed_as(axis.kind), axis.kind)
    if own is not None and own.nm.min() <= wanted.nm.min() and wanted.nm.max() <= own.nm.max():
        return replace(pairs, spectra=np.resize(spectra_on(wanted, spectra), pairs.spectra.shape))
    return replace(pairs, spectra=shifted(pairs.spectra * axis.widths, axis, -shift_nm) / axis.widths)


def check_range(instrument: Instrument, pairs: Pairs) -> None:
    """Refuse references that end in zeros where the readings show that the light went on."""
    from scipy.optimize import nnls

    lit = np.flatnonzero(pairs.spectra.any(axis=0))
    beyond = np.setdiff1d(np.arange(instrument.bands), np.arange(lit[0], lit[-1] + 1))
    # A laser's reference is zero nearly everywhere, and light in so many bands could explain any reading.
    if not 0 < len(beyond) <= instrument.bands / 2:
        return
    strips = np.array([instrument.response[:, each].sum(axis=1) for each in np.array_split(beyond, 32)])
    found = []
    for row in evenly(len(pairs.spectra), _MOST_SEARCHED):
        pair = pairs[np.arange(len(pairs.spectra)) == row]
        reading = unit_rows(pair.visible(pair.readings - instrument.background))[0]
        columns = unit_rows(pair.visible(np.vstack([pair.spectra @ instrument.response.T, strips]))).T
        without, with_more = (nnls(each, reading)[1] for each in (columns[:, :1], columns))
        found.append(without > max(2 * with_more, MOST_DRIFT / 2))
    if np.mean(found) >= 0.5:
        low, high = np.sort(instrument.axis.values[lit[[0, -1]]])
        raise InputError(
            f"the references hold no light outside {low:g}-{high:g} {instrument.axis.units}, but the "
            f"readings hold light beyond that: give references for all {instrument.axis}"
        )


def check_order(pairs: Pairs, matrix: Floats | None) -> None:
    """Refuse readings that differ from pair to pair, but not as their spectra do."""
    if pairs.group_count < 3:
        return
    if matrix is not None:
        signals = (pairs.spectra @ matrix[:, :-1].T, pairs.readings - matrix[:, -1])
        expected, found = (each - each.mean(axis=0) for each in map(unit_rows, map(pairs.visible, signals)))
        size, spread = np.sum(expected**2), np.sum(found**2)
        if size / 3 < spread < 3 * size and size > 1e-6 and np.sum(expected * found) < size / 3:
            raise _unrelated()
        return
    # Readings are linear in the spectra, so other pairs predict them about as well as they predict those.
    spectra, readings, each = pairs.spectra, pairs.readings - pairs.dark, np.arange(len(pairs.groups))
    shapes = unit_rows(spectra)
    if (
        max(_predicted_share(spectra, readings, each), _predicted_share(shapes, unit_rows(readings), each))
        < 0.2
    ):
        if _predicted_share(shapes, shapes, each) > 0.7:
            raise _unrelated()
        warn("the other pairs do not predict a pair's reading: check their order, or give more pairs")


def is_far_off(pairs: Pairs, matrix: Floats) -> bool:
    """Whether most channels miss the mean reading by more than a drift would, at the best scale."""
    expected = pairs.visible(pairs.spectra @ matrix[:, :-1].T).mean(axis=0)
    found = pairs.visible(pairs.readings - matrix[:, -1]).mean(axis=0)
    misfit = found - expected * (expected @ found) / (expected @ expected)
    return bool(np.median(np.abs(misfit)) > MOST_DRIFT * rms(found))


def _unrelated() -> InputError:
    return InputError("the measurements do not follow the spectra: check their order, sign and background")
