"""Reconstructed spectra against a reference spectrometer's, or against lines of known wavelength."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from prismless.analysis import metrics, resolution
from prismless.arrays.axis import SpectralAxis, axis_of, bands_last
from prismless.arrays.labels import pairing
from prismless.arrays.resample import covered, spectra_on
from prismless.arrays.types import Floats
from prismless.arrays.units import converted_ratios
from prismless.errors import InputError, unknown_name
from prismless.files.writers import sample_names

Scale = Literal["fixed", "free"]
# As a share of the range. Wider lines would hide each other when they are drawn together.
_WIDEST_LASER = 0.05


@dataclass(frozen=True, eq=False)
class Comparison:
    """Spectra (sample, band) beside their references, on the bands that both have.

    spectrum and bounds, which are the lower and upper one or None, have been multiplied by `factor`.
    """

    axis: SpectralAxis
    names: list[str]
    reference_names: list[str]
    spectrum: Floats
    reference: Floats
    bounds: Floats | None
    factor: Floats | None
    units: str | None

    def table(self) -> pd.DataFrame:
        errors = metrics.errors(self.reference, self.spectrum)
        columns: dict[str, Any] = {
            "reference": self.reference_names,
            **({} if self.factor is None else {"scale": self.factor}),
            "relative_error": np.where(self.reference.any(axis=1), errors["relative_l2"], np.nan),
            "rmse": errors["rmse"],
            "angle_deg": errors["angle_deg"],
            "r2": metrics.r_squared(self.reference, self.spectrum),
        }
        peaks = [_peak_errors(*pair, self.axis) for pair in zip(self.spectrum, self.reference, strict=True)]
        columns |= zip(("position_error", "width_error", "resolved"), np.transpose(peaks), strict=True)
        columns["resolved"] = pd.array(columns["resolved"], dtype="boolean")
        if self.bounds is not None:
            quality = metrics.interval_quality(self.reference, self.spectrum, *self.bounds)
            columns["coverage"] = quality["coverage"]
        return pd.DataFrame(columns, pd.Index(self.names, name="spectrum"))


def evaluate(result: xr.Dataset | xr.DataArray, references: Any, scale: Scale = "fixed") -> pd.DataFrame:
    """Score each spectrum against its reference, on the bands that both have.

    Parameters
    ----------
    result : xarray.Dataset or DataArray
        What `Model.reconstruct` returns. A failed spectrum counts as zeros.
    references : array or xarray object
        One for all spectra, or one for each. They pair by name where both have names. An xarray object is
        resampled from its own axis, and a plain array must be on the result's. Ratios are converted to the
        result's fractions, per cent or absorbance.
    scale : {"fixed", "free"}
        "free" first multiplies each spectrum by the factor that fits its reference best.

    Returns
    -------
    pandas.DataFrame
        A row for each spectrum, with `relative_error`, `rmse`, `angle_deg`, `r2` and, if there are intervals,
        their `coverage`. `position_error` and `width_error` are for the reference's tallest peak, in the
        units of the axis. `resolved` says whether a reference's several peaks were all found apart.

    Examples
    --------
    >>> import prismless as pl
    >>> instrument = pl.Instrument([[1.0, 0.5], [0.0, 0.5], [1.0, 1.0]], wavelength=[500, 600])
    >>> result = pl.fit("pinv", instrument, snr_db=60).reconstruct(instrument.measure([3.0, 4.0]))
    >>> pl.evaluate(result, [3.3, 4.4])["relative_error"].round(3).item()
    0.091
    """
    return compare(result, references, scale).table()


def compare(result: xr.Dataset | xr.DataArray, references: Any, scale: Scale = "fixed") -> Comparison:
    if scale not in ("fixed", "free"):
        raise unknown_name("scale", str(scale), ["fixed", "free"])
    axis, names, parts = _rows(result)
    spectra = result["spectrum"] if isinstance(result, xr.Dataset) else result
    if isinstance(references, xr.Dataset) and "spectrum" in references:
        references = references["spectrum"]
    if isinstance(references, xr.DataArray) and references.ndim > 2:
        references = references.transpose(*spectra.dims, ..., missing_dims="ignore")
    # A ratio has no value where its lamp is dark.
    finite = np.isfinite(parts[0])
    shared = finite[finite.any(axis=1)].all(axis=0)
    source = SpectralAxis.of(references) if isinstance(references, xr.DataArray) else None
    inside = covered(source or axis, axis)
    if (shared & inside).sum() < 2:
        raise InputError(f"the spectra ({axis}) and the references ({source or axis}) share no range")
    truth = spectra_on(SpectralAxis(axis.values[inside], axis.kind), references, "references")
    ours, theirs = spectra.attrs, getattr(references, "attrs", {})
    units = theirs.get("units")
    if ours.get("quantity") == theirs.get("quantity") == "ratio":
        truth, units = converted_ratios(truth, units, ours.get("units")), ours.get("units")
    reference_names = _names_of(references, len(truth))
    partners = _partners_of(names, reference_names, "references")
    truth, parts = truth[partners][:, shared[inside]], parts[..., shared & inside]
    factor = metrics.free_scale(truth, parts[0]) if scale == "free" else None
    parts = parts if factor is None else parts * factor[:, None]
    return Comparison(
        SpectralAxis(axis.values[shared & inside], axis.kind),
        names,
        [reference_names[index] for index in partners],
        parts[0],
        truth,
        parts[1:] if len(parts) > 1 else None,
        factor,
        units,
    )


def evaluate_lines(result: xr.Dataset | xr.DataArray, lines: Mapping[str, Sequence[float]]) -> pd.DataFrame:
    """Whether each spectrum resolves lines of known wavelength. `lines`, in nm, pair as references do."""
    axis, names, parts = _rows(result)
    for positions in lines.values():
        if not len(positions) or not all(axis.nm.min() <= each <= axis.nm.max() for each in positions):
            raise InputError(f"lines must be in nm, within {axis.nm.min():g}-{axis.nm.max():g}: {positions}")
    known = [np.unique(positions) for positions in lines.values()]
    rows = [
        {
            "lines": tuple(known[index].tolist()),
            "spacing": np.diff(known[index]).min().round(9) if len(known[index]) > 1 else np.nan,
            **resolution.examine_lines(spectrum, axis, known[index]),
        }
        for spectrum, index in zip(parts[0], _partners_of(names, list(lines), "sets of lines"), strict=True)
    ]
    return pd.DataFrame(rows, pd.Index(names, name="spectrum")).astype({"resolved": bool})


def laser_sweep(axis: SpectralAxis, spectra: Floats, positions: Floats) -> pd.DataFrame:
    """The signed error and the width of each spectrum's tallest peak, for lasers at known `positions`."""
    peaks = [resolution.tallest_peaks(spectrum, 1) for spectrum in spectra]
    shapes = [
        _shape(each, peak[0], axis) if len(peak) else [np.nan] * 2
        for each, peak in zip(spectra, peaks, strict=True)
    ]
    found, widths = np.array(shapes, dtype=float).T
    return pd.DataFrame({"position": positions, "error": found - positions, "width": widths})


def laser_positions(axis: SpectralAxis, references: Floats) -> Floats | None:
    """Where the references' lines are, if each reference is a single narrow line."""
    peaks = [resolution.tallest_peaks(reference, 2) for reference in references]
    if any(len(each) != 1 for each in peaks):
        return None
    shapes = [_shape(reference, peak[0], axis) for reference, peak in zip(references, peaks, strict=True)]
    positions, widths = np.transpose(shapes)
    return positions if (widths < _WIDEST_LASER * np.ptp(axis.values)).all() else None


def _rows(result: xr.Dataset | xr.DataArray) -> tuple[SpectralAxis, list[str], Floats]:
    """The axis, the spectra's names, and (part, sample, band) of the spectra and any bounds."""
    if isinstance(result, xr.DataArray):
        result = result.to_dataset(name="spectrum")
    if not isinstance(result, xr.Dataset) or "spectrum" not in result:
        raise InputError("the result must be what `reconstruct` returns, or a DataArray with its axis")
    axis = axis_of(result)
    wanted = ("spectrum", "lower", "upper") if "lower" in result and "upper" in result else ("spectrum",)
    parts = [bands_last(result[name]).values.reshape(-1, len(axis)) for name in wanted]
    return axis, _names_of(result["spectrum"], len(parts[0])), np.array(parts, dtype=float)


def _names_of(spectra: Any, count: int) -> list[str]:
    if isinstance(spectra, pd.DataFrame):
        spectra = xr.DataArray(spectra.to_numpy(), {"sample": spectra.index.to_numpy()}, ("sample", "band"))
    if not isinstance(spectra, xr.DataArray):
        return [f"sample={number}" for number in range(count)]
    return sample_names(spectra.isel({bands_last(spectra).dims[-1]: 0}, drop=True))


def _peak_errors(spectrum: Floats, reference: Floats, axis: SpectralAxis) -> tuple[float, float, float]:
    """The errors in position and width of the reference's tallest peak, and whether all are resolved."""
    true, found = (resolution.tallest_peaks(each, len(axis)) for each in (reference, spectrum))
    resolved = np.nan
    if len(true) > 1 and resolution.dips_between(reference, true):
        lines = resolution.summits(reference, true, axis.nm)
        resolved = resolution.examine_lines(spectrum, axis, lines)["resolved"]
    if not len(true) or not len(found):
        return np.nan, np.nan, resolved
    tallest = true[reference[true].argmax()]
    nearest = found[np.abs(found - tallest).argmin()]
    position, width = _shape(spectrum, nearest, axis) - _shape(reference, tallest, axis)
    return position, width, resolved


def _shape(spectrum: Floats, peak: int, axis: SpectralAxis) -> Floats:
    """A peak's position, and its full width at half maximum unless the range ends first."""
    left, right = resolution.half_maximum(spectrum, peak)
    ends = np.interp([left, right], np.arange(len(axis)), axis.values)
    width = np.ptp(ends) if left > 0 and right < len(axis) - 1 else np.nan
    return np.append(resolution.summits(spectrum, np.array([peak]), axis.values), width)


def _partners_of(names: list[str], candidates: list[str], what: str) -> NDArray[np.intp]:
    """Which candidate, such as a reference, belongs to each spectrum.

    It is the only one, or the one whose name is part of the spectrum's, or else the one in the same place.
    """
    if len(candidates) == 1:
        return np.zeros(len(names), dtype=np.intp)
    by_words = {_words(name): index for index, name in enumerate(candidates)}
    held = [_longest_held(_words(name), by_words) for name in names]
    if len(by_words) == len(candidates) and None not in held:
        return np.array(held)
    if len(candidates) == len(names):
        return pairing(np.array(candidates), np.array(names), f"the {what}")
    raise InputError(
        f"there are {len(candidates)} {what} for {len(names)} spectra, and their names do not say which is "
        f"for '{names[held.index(None) if None in held else 0]}'"
    )


def _words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"(?:[^\W_]|(?<=\d)\.(?=\d))+", name.lower()))


def _longest_held(words: tuple[str, ...], candidates: dict[tuple[str, ...], int]) -> int | None:
    for length in range(len(words), 0, -1):
        runs = {words[start : start + length] for start in range(len(words) - length + 1)}
        if found := [candidates[run] for run in runs if run in candidates]:
            return found[0] if len(found) == 1 else None
    return None
