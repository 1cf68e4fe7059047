"""What may be wrong with the pairs themselves: their units, a scale for each, and their wavelengths."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.resample import spectra_on
from prismless.arrays.rows import evenly, unit_rows
from prismless.arrays.types import Floats
from prismless.errors import InputError
from prismless.instruments.devices.device import shifted
from prismless.instruments.devices.physical import device_of
from prismless.instruments.instrument import Instrument
from prismless.instruments.pairs import Pairs

# A factor beyond this is a change of units, and not a drift that has to prove itself.
_OTHER_UNITS = 1.2
# Pairs have their own scales where those explain this share of the squared residuals, and this many times
# what any one direction would by chance.
_SCALES_SHARE, _SCALES_TIMES = 0.3, 5.0
# Otherwise single pairs may have one, as after a wrong exposure: if off by this many times the median
# deviation, which is about three standard deviations, and by more than a lamp flickers.
_ODD_TIMES, _LEAST_ODD = 4.5, 0.1
# Real residuals are correlated, and count as about this many independent channels.
_INDEPENDENT = 10
_FEWEST_CHANNELS = 4
# Of the differences between pairs that the matrix predicts, the readings must show this share.
_FOLLOWED = 0.3
_FARTHEST_SHIFT = 0.1
_SEARCHED_PAIRS = 16
# -2 log likelihood that a shift from the search must gain, since it is the best of many.
_SHIFT_EVIDENCE = 25.0


def in_units_of(instrument: Instrument, pairs: Pairs) -> tuple[Instrument, float]:
    """The instrument in the units of the pairs, and the factor. The device's own emission gets its own."""
    device, weights = device_of(instrument), pairs.weights[:, None]
    emitted = (
        device.slopes("emission")[0, :, -1] if "emission" in device.parameters else 0 * instrument.background
    )
    dark = instrument.background - emitted
    dark *= np.linalg.norm(dark) > 1e-9 * np.linalg.norm(emitted)
    parts = np.array(np.broadcast_arrays(pairs.spectra @ instrument.response.T, emitted, dark))
    columns = (pairs.visible(parts) * weights).reshape(3, -1)
    sizes = np.linalg.norm(columns, axis=1) + np.finfo(float).tiny
    light, emission, _ = (
        np.linalg.lstsq(columns.T / sizes, (pairs.visible(pairs.readings) * weights).ravel())[0] / sizes
    )
    if light <= 0:
        raise _unrelated()
    if 1 / _OTHER_UNITS < light < _OTHER_UNITS:
        return instrument, 1.0
    return device.at({"scale": np.log(light), "emission": emission - 1}), float(light)


@dataclass(frozen=True, eq=False)
class Scales:
    """(sample,) each pair's factor, and the share of a misfit in its size that is still put down to noise."""

    factors: Floats
    doubt: Floats


def own_scales(pairs: Pairs, matrix: Floats) -> Scales | None:
    """The factors that make the spectra agree with `matrix`, or None if they need none."""
    light = pairs.visible(pairs.spectra @ matrix[:, :-1].T)
    misses = pairs.visible(pairs.readings - matrix[:, -1]) - light
    power = np.sum(light**2, axis=1) + np.finfo(float).tiny
    excess = np.sum(misses * light, axis=1) / power
    rest = np.sum((misses - excess[:, None] * light) ** 2, axis=1)
    usable = (light.any(axis=1)) & (excess > -1)
    if usable.sum() < 2 or light.shape[1] < _FEWEST_CHANNELS:
        return None
    centre = np.median(excess[usable])
    along = (excess - centre) ** 2 * power
    share = np.mean((along / (along + rest + 1e-20 * power))[usable])
    if share < max(_SCALES_SHARE, min(_SCALES_TIMES / light.shape[1], 0.8)):
        typical = np.median(np.abs(excess - centre)[usable])
        odd = usable & (along > rest) & (np.abs(excess - centre) > max(_ODD_TIMES * typical, _LEAST_ODD))
        return Scales(1 + centre + odd * (excess - centre), 1.0 - odd) if odd.any() else None
    # A weak pair says little of its scale, and is drawn to that of the others.
    spread = np.mean((excess - centre)[usable] ** 2)
    trust = usable * spread / (spread + rest / power / _INDEPENDENT)
    return Scales(1 + centre + trust * (excess - centre), 1 - trust)


def common_shift(instrument: Instrument, pairs: Pairs) -> float:
    """How far in nm the response must move to fit the pairs at any scale, searched for widely; or 0."""
    from scipy.optimize import minimize_scalar

    axis, firsts = instrument.axis, np.unique(pairs.groups, return_index=True)[1]
    chosen = firsts[evenly(len(firsts), _SEARCHED_PAIRS, down=True)]
    readings = unit_rows(pairs.visible(pairs.readings[chosen] - instrument.background))
    order = np.argsort(axis.nm)
    nm, spectra, response = axis.nm[order], pairs.spectra[chosen][:, order], instrument.response[:, order]

    def misfit(shift: float) -> float:
        moved = np.array([np.interp(nm + shift, nm, spectrum) for spectrum in spectra])
        cosines = np.sum(unit_rows(pairs.visible(moved @ response.T)) * readings, axis=1).clip(0)
        return float(np.mean(np.log(1 - cosines**2 + 1e-8)))

    step = np.ptp(nm) / min(len(nm), 1000)
    grid = step * np.arange(-(reach := int(_FARTHEST_SHIFT * np.ptp(nm) / step)), reach + 1)
    start = min(grid, key=misfit)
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


def check_pairing(pairs: Pairs, matrix: Floats) -> None:
    """Refuse readings that differ from pair to pair, but not as their spectra do. They are out of order."""
    if pairs.groups.max() < 2:
        return
    shapes = (
        unit_rows(pairs.visible(each))
        for each in (pairs.spectra @ matrix[:, :-1].T, pairs.readings - matrix[:, -1])
    )
    expected, found = (each - each.mean(axis=0) for each in shapes)
    size, spread = np.sum(expected**2), np.sum(found**2)
    if size / 3 < spread < 3 * size and size > 1e-6 and np.sum(expected * found) < _FOLLOWED * size:
        raise _unrelated()


def _unrelated() -> InputError:
    return InputError("the measurements do not follow the spectra: check their order, sign and background")
