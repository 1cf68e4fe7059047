"""The colour values and light levels of spectra, with intervals from posterior draws."""

import numpy as np
import xarray as xr

from prismless.analysis.colour.tables import (
    NM,
    PHOTONS,
    X,
    Y,
    Z,
    check_power_unit,
    colour_science,
    on_grid,
    power_unit,
    weighting_functions,
)
from prismless.analysis.colour.white_light import on_table, white_light_indices
from prismless.arrays.axis import SpectralAxis, axis_of
from prismless.arrays.types import Flags, Floats
from prismless.arrays.units import ABSORBANCES, converted_ratios, unit_attrs
from prismless.errors import warn

_LUMENS_PER_WATT = 683.0
# The share of a weighting function that must lie in the measured range. 400-700 nm holds 99.7% of each.
_LEAST_SHARE = 0.99
# Further from the Planckian locus, the CIE defines no colour temperature.
_LARGEST_DUV = 0.05
_BLOCK = 16384


class Colorimeter:
    """The colour of spectra on one axis.

    units: of the spectra, such as W/m2/nm, % or absorbance. Without them there are no light levels.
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
        ratio, functions = ratio or units in ABSORBANCES, weighting_functions()
        self._axis, self._ratio_units = axis, units if ratio else None
        if ratio:
            functions = functions * on_grid(colour_science().SDS_ILLUMINANTS["D65"])[:, None]
            functions = functions * 100 / functions[:, Y].sum()
        edges = SpectralAxis(axis.edges.clip(min=1e-9), axis.kind).nm
        running = np.cumulative_sum(functions, axis=0, include_initial=True)
        limits = np.append(NM - 0.5, NM[-1] + 0.5)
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
            found["duv"] = np.where(on_table(found["cct"]), found["duv"], np.nan)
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
                    on_table(sign * bound) if name == "cct" else np.isfinite(bound)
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
        spectra = converted_ratios(spectra, self._ratio_units)
        known = np.isfinite(spectra)
        if known.all():
            sums = spectra @ self._weights
        else:
            sums = np.where(known, spectra, 0) @ self._weights
            lacking = known @ self._shares < _LEAST_SHARE
            sums[lacking] = np.nan
            self._explain_gaps(known[known.any(axis=1)], lacking[known.any(axis=1)])
        found = {"cie_X": sums[:, X], "cie_Y": sums[:, Y], "cie_Z": sums[:, Z]}
        levels = (_LUMENS_PER_WATT * self._watts * sums[:, Y], self._watts * sums[:, PHOTONS])
        found |= dict(zip(self._levels, levels, strict=False))
        total = sums[:, :3].sum(axis=1)
        colours = sums[:, :PHOTONS].reshape(-1, 9, 3) / np.where(total > 0, total, np.nan)[:, None, None]
        found |= {"chromaticity_x": colours[:, 0, 0], "chromaticity_y": colours[:, 0, 1]}
        return found | (white_light_indices(colours) if "cct" in self.quantities else {})

    def _explain_gaps(self, known: Flags, lacking: Flags) -> None:
        """Say which quantities are lost to bands without a value, in spectra that did not fail as a whole."""
        lost = [name for name in self.quantities if lacking[:, _columns_for(name)].any()]
        if lost:
            bands = self._axis.values[known.all(axis=0)]
            have = (
                f"only over {bands.min():g}-{bands.max():g} {self._axis.units}" if len(bands) else "in part"
            )
            warn(
                f"{', '.join(lost)} are NaN where spectra have values {have}. A ratio has none where its "
                "reference is faint, so light it with a lamp that covers 400-700 nm, such as a halogen lamp"
            )


def colorimetry(result: xr.Dataset, units: str | None = None) -> xr.Dataset:
    """Find the colour and the light level of spectra. It needs the `colour` extra.

    Parameters
    ----------
    result : xarray.Dataset
        What `Model.reconstruct` returns.
    units : str, optional
        The unit of the spectra, if the result does not state it. A spectral power such as "W/m2/nm" adds
        light levels. "ratio" or "absorbance" gives the colour of a sample under the daylight D65.

    Returns
    -------
    xarray.Dataset
        The CIE's X, Y and Z, the chromaticity, the colour temperature `cct` and the rendering index `cri`.
        If the result has `draws`, each has a 95% interval from NAME_lower to NAME_upper. A quantity that the
        axis does not cover is left out, with a warning.
    """
    attrs, axis = result["spectrum"].attrs, axis_of(result)
    attrs = attrs | unit_attrs(units)
    if "quantity" not in unit_attrs(units):
        check_power_unit(units)
    meter = Colorimeter(axis, attrs.get("units"), attrs.get("quantity") == "ratio")
    if meter.uncovered:
        warn(f"{axis} do not cover {', '.join(meter.uncovered)}")
    return xr.Dataset(meter.variables(result), result["spectrum"].isel(band=0, drop=True).coords)


def _columns_for(name: str) -> list[int]:
    alone = dict.fromkeys(("cie_Y", "illuminance", "luminous_flux", "luminance"), Y)
    alone |= {"cie_X": X, "cie_Z": Z, "ppf": PHOTONS, "ppfd": PHOTONS}
    return [alone[name]] if name in alone else [X, Y, Z]
