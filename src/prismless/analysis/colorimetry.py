"""CIE colorimetry and light levels of spectra, with intervals from posterior draws.

colour-science supplies the CIE's tables and the colour temperature. Everything else is a function of a few
weighted sums of a spectrum, and is computed here for whole batches, since each spectrum has many draws.
"""

from __future__ import annotations

import re
import unicodedata
from functools import cache
from typing import Any

import numpy as np
import xarray as xr

from prismless.arrays.axis import SpectralAxis, axis_of
from prismless.arrays.types import Flags, Floats
from prismless.errors import InputError, warn

_NM = np.arange(360.0, 831.0)
_LUMENS_PER_WATT = 683.0
_MICROMOLES_PER_JOULE_NM = 1e-3 / (6.62607015e-34 * 299792458 * 6.02214076e23)
# The share of a weighting function that must lie in the measured range. 400-700 nm holds 99.7% of each.
_LEAST_SHARE = 0.99
# Further from the Planckian locus, the CIE defines no colour temperature. Robertson's table ends at these.
_LARGEST_DUV = 0.05
_TEMPERATURES = (1667.0, 99_000.0)
_DAYLIGHT_FROM = 5000.0
_BLOCK = 16384
_PREFIXES = {"": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9}
# By what a spectral power is divided: the photometric quantity and the photon one, with their units.
_LEVELS = {
    "": {"luminous_flux": "lm", "ppf": "umol s-1"},
    "m2": {"illuminance": "lx", "ppfd": "umol m-2 s-1"},
    "m2 sr": {"luminance": "cd m-2"},
}
# Columns of the weighted sums: X, Y and Z of the light, the same for eight test colours, and photons.
_X, _Y, _Z, _PHOTONS = 0, 1, 2, 27


class Colorimeter:
    """The colour of spectra on one axis.

    units: of the spectra, such as W/m2/nm. Without them there are no light levels.
    ratio: the spectra are reflectances or transmittances, which are lit with D65, and white has Y = 100.
    usable: the range that the instrument sees, in the axis' units, if that is less than the axis.

    `quantities` has the units of all that it gives, and `uncovered` names those that the range rules out.
    """

    def __init__(
        self,
        axis: SpectralAxis,
        units: str | None = None,
        ratio: bool = False,
        usable: tuple[float, float] | None = None,
    ) -> None:
        functions = _weighting_functions()
        if ratio:
            functions = functions * _on_grid(_colour().SDS_ILLUMINANTS["D65"])[:, None]
            functions = functions * 100 / functions[:, _Y].sum()
        edges = SpectralAxis(axis.edges.clip(min=1e-9), axis.kind).nm
        running = np.cumulative_sum(functions, axis=0, include_initial=True)
        limits = np.append(_NM - 0.5, _NM[-1] + 0.5)
        areas = np.abs(np.diff([np.interp(edges, limits, column) for column in running.T])).T
        # A density is per unit of its own axis, and a ratio is not.
        self._weights = areas if ratio else areas * (axis.widths / np.abs(np.diff(edges)))[:, None]
        low, high = usable or (0, np.inf)
        self._shares = areas / running[-1] * ((low <= axis.values) & (axis.values <= high))[:, None]

        self._watts, levels = (None if ratio or axis.kind != "wavelength" else power_unit(units)) or (1.0, {})
        sums = "1" if ratio else f"{units} {axis.units}" if units and units != "1" else "1"
        wanted = dict.fromkeys(("cie_X", "cie_Y", "cie_Z"), sums)
        wanted |= {"chromaticity_x": "1", "chromaticity_y": "1"}
        wanted |= {} if ratio else {"cct": "K", "duv": "1", "cri": "1"} | levels
        self._levels = tuple(levels)
        covered = self._shares.sum(axis=0) >= _LEAST_SHARE
        self.uncovered = [name for name in wanted if not covered[_columns_for(name)].all()]
        self.quantities = {name: unit for name, unit in wanted.items() if name not in self.uncovered}

    def __call__(self, spectra: Floats, draws: Floats | None = None) -> dict[str, Floats]:
        """Each quantity for spectra (..., band). Draws (..., draw, band) add NAME_lower and NAME_upper."""
        found = self._values(spectra)
        if "cct" in found:
            found["duv"] = np.where(_on_table(found["cct"]), found["duv"], np.nan)
            for name in ("cct", "cri"):
                found[name] = np.where(np.abs(found["duv"]) <= _LARGEST_DUV, found[name], np.nan)
        if draws is None:
            return found
        bounded = {}
        for name, values in self._values(draws).items():
            bounded[name] = found[name]
            for ending, sign in (("lower", -1), ("upper", 1)):
                # A draw with no value could lie on either side.
                extremes = np.where(np.isnan(values), np.inf, sign * values)
                bound = np.quantile(extremes, 0.975, axis=-1, method="higher")
                known = np.isfinite(found[name]) & (
                    _on_table(sign * bound) if name == "cct" else np.isfinite(bound)
                )
                bounded[f"{name}_{ending}"] = np.where(known, sign * bound, np.nan)
            if name not in ("duv", "cri"):
                # Draws are not clipped, but there is no negative light.
                lower = f"{name}_lower"
                bounded[lower] = np.maximum(bounded[lower], np.minimum(found[name], 0))
        return bounded

    def units(self, with_intervals: bool) -> dict[str, str]:
        """The names of all that a call gives, in order, with their units."""
        endings = ("", "_lower", "_upper") if with_intervals else ("",)
        return {name + ending: unit for name, unit in self.quantities.items() for ending in endings}

    def variables(self, result: xr.Dataset) -> dict[str, xr.Variable]:
        """The quantities of a result's spectra, with intervals if it has draws. A lazy one stays lazy."""
        inputs = [result.variables[name] for name in ("spectrum", "draws") if name in result]
        if not (units := self.units("draws" in result)):
            return {}
        stacked = xr.apply_ufunc(
            lambda *arrays: np.stack(list(self(*arrays).values()), axis=-1),
            *inputs,
            input_core_dims=[["band"], ["draw", "band"]][: len(inputs)],
            output_core_dims=[["quantity"]],
            dask="parallelized",
            output_dtypes=[float],
            dask_gufunc_kwargs={"output_sizes": {"quantity": len(units)}, "allow_rechunk": True},
        )
        return {
            name: xr.Variable(stacked.dims[:-1], stacked.data[..., index], {"units": unit})
            for index, (name, unit) in enumerate(units.items())
        }

    def _values(self, spectra: Floats) -> dict[str, Floats]:
        rows = spectra.reshape(-1, spectra.shape[-1])
        parts = [self._of_rows(rows[start : start + _BLOCK]) for start in range(0, len(rows), _BLOCK)]
        return {
            name: np.concatenate([part[name] for part in parts]).reshape(spectra.shape[:-1])
            for name in self.quantities
        }

    def _of_rows(self, spectra: Floats) -> dict[str, Floats]:
        known = np.isfinite(spectra)
        if known.all():
            sums = spectra @ self._weights
        else:
            sums = np.where(known, spectra, 0) @ self._weights
            sums[known @ self._shares < _LEAST_SHARE] = np.nan
        found = {"cie_X": sums[:, _X], "cie_Y": sums[:, _Y], "cie_Z": sums[:, _Z]}
        levels = (_LUMENS_PER_WATT * self._watts * sums[:, _Y], self._watts * sums[:, _PHOTONS])
        found |= dict(zip(self._levels, levels, strict=False))
        total = sums[:, :3].sum(axis=1)
        colours = sums[:, :_PHOTONS].reshape(-1, 9, 3) / np.where(total > 0, total, np.nan)[:, None, None]
        found |= {"chromaticity_x": colours[:, 0, 0], "chromaticity_y": colours[:, 0, 1]}
        return found | (_whiteness(colours) if "cct" in self.quantities else {})


def colorimetry(result: xr.Dataset, units: str | None = None) -> xr.Dataset:
    """XYZ, chromaticity, colour temperature and rendering index of a result's spectra.

    With `draws` in the result, each has a 95% interval, NAME_lower to NAME_upper. With calibrated `units`,
    such as W/m2/nm, given here or by the result, there are light levels too. Quantities that the axis does
    not cover are left out, with a warning.
    """
    attrs, axis = result["spectrum"].attrs, axis_of(result)
    check_power_unit(units)
    meter = Colorimeter(axis, units or attrs.get("units"), attrs.get("quantity") == "ratio")
    if meter.uncovered:
        warn(f"{axis} do not cover {', '.join(meter.uncovered)}")
    return xr.Dataset(meter.variables(result), result["spectrum"].isel(band=0, drop=True).coords)


def power_unit(text: str | None) -> tuple[float, dict[str, str]] | None:
    """A spectral power's factor to W, m² and nm, and the light levels that it gives; None for other units."""
    plain = unicodedata.normalize("NFKC", text or "").translate(str.maketrans("μ−·⋅*.()", "u-      ", "^"))
    found = re.fullmatch(r"\s*([mun]?)W\s*(/?)(.*)", plain)
    if not found:
        return None
    divisors = [re.sub(r"-?1$|-", "", part) for part in re.split(r"[\s/]+", found[3].strip())]
    if "nm" not in divisors or not (found[2] or "-" in found[3]):
        return None
    levels = _LEVELS.get(" ".join(sorted(part.replace("cm2", "m2") for part in divisors if part != "nm")))
    return (_PREFIXES[found[1]] * (1e4 if "cm2" in divisors else 1), levels) if levels else None


def check_available() -> None:
    _colour()


def check_power_unit(text: str | None) -> None:
    if text is not None and power_unit(text) is None:
        raise InputError(f"{text} is not a spectral power, such as W/m2/nm, uW/cm2/nm, mW/nm or W/sr/m2/nm")


def _columns_for(name: str) -> list[int]:
    alone = dict.fromkeys(("cie_Y", "illuminance", "luminous_flux", "luminance"), _Y)
    alone |= {"cie_X": _X, "cie_Z": _Z, "ppf": _PHOTONS, "ppfd": _PHOTONS}
    return [alone[name]] if name in alone else [_X, _Y, _Z]


def _whiteness(colours: Floats) -> dict[str, Floats]:
    """Colour temperature, Duv and the general rendering index of CIE 13.3, from (sample, colour, XYZ)."""
    with np.errstate(all="ignore"):
        white = _uv(colours[:, 0])
        found = _colour().temperature.uv_to_CCT_Robertson1968(np.nan_to_num(white, posinf=0, neginf=0))
        cct, duv = np.reshape(found, (-1, 2)).T
        cct = np.where(np.isfinite(white).all(axis=1), cct, np.nan)
        mireds, table = _reference_lights()
        place = np.interp(1e6 / np.nan_to_num(cct, nan=_DAYLIGHT_FROM), mireds, np.arange(len(mireds)))
        below = np.minimum(place.astype(int), len(mireds) - 2)
        reference = table[below] + (place - below)[:, None, None] * (table[below + 1] - table[below])
        target = _uv(reference)
        shift = _uvw(colours, _adapted(_uv(colours), target[:, :1])) - _uvw(reference, target)
        cri = 100 - 4.6 * np.linalg.norm(shift[:, 1:], axis=-1).mean(axis=1)
    return {"cct": cct, "duv": np.where(np.isnan(cct), np.nan, duv), "cri": cri}


def _on_table(cct: Floats) -> Flags:
    return (_TEMPERATURES[0] < cct) & (cct < _TEMPERATURES[1])


def _uv(xyz: Floats) -> Floats:
    return xyz[..., :2] * [4, 6] / (xyz @ [1, 15, 3])[..., None]


def _adapted(uv: Floats, target: Floats) -> Floats:
    """Von Kries' shift of the colours `uv`, of which the first is the light's own, to another white."""

    def terms(uv: Floats) -> Floats:
        u, v = np.moveaxis(uv, -1, 0)
        return np.array([4 - u - 10 * v, 1.708 * v + 0.404 - 1.481 * u]) / v

    c, d = terms(uv) * terms(target) / terms(uv[:, :1])
    divisor = 16.518 + 1.481 * c - d
    return np.stack([(10.872 + 0.404 * c - 4 * d) / divisor, 5.52 / divisor], axis=-1)


def _uvw(xyz: Floats, uv: Floats) -> Floats:
    """CIE 1964 coordinates, with the first colour as the white."""
    lightness = 25 * np.cbrt(100 * xyz[..., 1:2] / xyz[:, :1, 1:2]) - 17
    return np.concatenate([13 * lightness * (uv - uv[:, :1]), lightness], axis=-1)


@cache
def _reference_lights() -> tuple[Floats, Floats]:
    """Rising mireds, and the (mired, colour, XYZ) under daylight or, below 5000 K, a black body."""
    colour, change = _colour(), 1e6 / _DAYLIGHT_FROM
    # The CIE's daylight ends at 25,000 K, and stands for any bluer light.
    cool, warm = np.linspace(40, change, 161), np.linspace(change + 1e-6, 600, 401)
    x, y = colour.temperature.CCT_to_xy_CIE_D(1e6 / cool).T
    mixture = [0.0241 + 0.2562 * x - 0.7341 * y, -1.3515 - 1.7703 * x + 5.9114 * y]
    mixture.append(0.03 - 31.4424 * x + 30.0717 * y)
    basis = colour.colorimetry.SDS_BASIS_FUNCTIONS_CIE_ILLUMINANT_D_SERIES
    daylight = np.transpose(mixture) @ [_on_grid(basis[name]) for name in ("S0", "S1", "S2")]
    bodies = colour.colorimetry.planck_law(_NM * 1e-9, 1e6 / warm).T
    sums = np.vstack([daylight, bodies]) @ _weighting_functions()[:, :_PHOTONS]
    return np.append(cool, warm), (sums / sums[:, _Y, None]).reshape(-1, 9, 3)


@cache
def _weighting_functions() -> Floats:
    """(wavelength, column) at steps of 1 nm."""
    colour = _colour()
    observer = colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"][_NM]
    samples = colour.quality.SDS_TCS["CIE 1995"]
    reflectances = [np.ones(len(_NM)), *(_on_grid(samples[f"TCS0{number}"]) for number in range(1, 9))]
    photons = _MICROMOLES_PER_JOULE_NM * _NM * np.clip(150.5 - np.abs(_NM - 550), 0, 1)
    return np.column_stack([*(each[:, None] * observer for each in reflectances), photons])


def _on_grid(distribution: Any) -> Floats:
    return np.interp(_NM, distribution.wavelengths, distribution.values)


@cache
def _colour() -> Any:
    try:
        # Importing it makes NumPy print fewer digits everywhere.
        with np.printoptions():
            import colour
    except ImportError:
        raise InputError("colour values need an extra: pip install 'prismless[colour]'") from None
    return colour
