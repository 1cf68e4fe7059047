"""Reading example or reference spectra, and putting rows from several files or axes on one axis."""

from pathlib import Path

import numpy as np
import xarray as xr

from prismless.arrays.axis import SpectralAxis, axis_of
from prismless.arrays.resample import covered, resample
from prismless.arrays.units import ABSORBANCES
from prismless.errors import InputError, warn
from prismless.files.bands import over_bands
from prismless.files.file_checks import naming
from prismless.files.formats.opening import open_file
from prismless.files.options import DEFAULTS, Options
from prismless.files.sources import Source, described, files_in, read_bands, read_each, row_names

# A fraction may overshoot in a few noisy bands, but not in most.
_LARGEST_FRACTION = 2.0


def read_spectra(
    path: Source, options: Options = DEFAULTS, grid: SpectralAxis | None = None, partly: bool = False
) -> xr.Dataset:
    """Read example or reference spectra.

    Parameters
    ----------
    path
        A file, several files, a folder or a pattern. Each pixel of a cube is a spectrum.
    options
        What the file does not say itself.
    grid
        The bands to average the spectra onto. A file that has no axis is taken to be on them already.
        By default they are the first file's.
    partly
        Whether spectra that do not cover `grid` may come on the bands that they do cover.

    Returns
    -------
    xarray.Dataset
        `spectrum(sample, band)` with its axis, and `group(sample)` if the file has groups.
    """

    def read(file: Path, options: Options) -> list[xr.DataArray]:
        content = open_file(file, options)
        if isinstance(content, xr.Dataset) and "group" in content:
            content = content.set_coords("group")
        return over_bands(content, "spectrum", options, grid)

    paths = files_in(path)
    if (cube := read_bands(paths, options)) is None:
        files = read_each(paths, options, read)
    else:
        with naming(described(path)):
            files = {"": over_bands(cube.to_dataset(), "spectrum", options, grid)}
    with naming(described(path)):
        spectra = joined(files, options, grid, partly)
    if options.quantity:
        spectra.attrs["quantity"] = options.quantity
    return spectra.rename(row="sample").to_dataset(name="spectrum")


def joined(
    files: dict[str, list[xr.DataArray]],
    options: Options,
    grid: SpectralAxis | None = None,
    partly: bool = False,
) -> xr.DataArray:
    """(row, band) on `grid`. With `partly`, or on the first axis for want of a grid, only what all cover."""
    parts = [(stem, part) for stem, arrays in files.items() for part in arrays]
    target = grid or axis_of(parts[0][1])
    if grid is None or partly:
        shared = np.all([covered(axis_of(part), target) for _, part in parts], axis=0)
        if shared.sum() < 2 and grid is None:
            raise InputError(f"the axes of {', '.join(list(files)[:3])} have no range in common")
        if shared.sum() >= 2 and not shared.all():
            whole, target = target, SpectralAxis(target.values[shared], target.kind)
            warn(f"only {target} are covered, of {whole}")
    units = {part.attrs.get("units") for _, part in parts}
    if len(stated := units - {None, "%"}) > 1:
        warn(f"the units differ, and were not converted: {', '.join(sorted(map(str, stated)))}")
    unmarked = [part for _, part in parts if part.attrs.get("units") != "%"]
    fractions = len(units) > 1 and all(part.max() < _LARGEST_FRACTION for part in unmarked)
    rows = []
    for stem, part in parts:
        try:
            rows.append(_on_grid(part, target, options))
        except InputError as error:
            raise InputError(f"{stem}: {error}" if len(files) > 1 else str(error)) from None
        if fractions and part.attrs.get("units") == "%":
            warn(f"{stem}: its per cent became fractions, as the others are")
            rows[-1] = rows[-1] / 100
    attrs = {
        key: value
        for key, value in parts[0][1].attrs.items()
        if all(np.array_equal(part.attrs.get(key, ()), value) for _, part in parts)
    }
    array = xr.DataArray(np.concatenate(rows), target.coords(), ("row", "band"), attrs=attrs)
    if _is_unmarked_percent(array):
        array.attrs["units"] = "%"
    return array.assign_coords({name: ("row", labels) for name, labels in _labels(files).items()})


def _on_grid(rows: xr.DataArray, grid: SpectralAxis, options: Options) -> np.ndarray:
    source, quantity = axis_of(rows), options.quantity or rows.attrs.get("quantity")
    start = int(np.argmax(source.values == grid.values[0]))
    if source.kind == grid.kind and np.array_equal(source.values[start : start + len(grid)], grid.values):
        return rows.values[:, start : start + len(grid)]  # A stretch of its own bands needs no averaging.
    if source.kind != grid.kind and quantity is None:
        raise InputError(
            f"from {source.units} to {grid.units}, a density (such as radiance) converts otherwise than a "
            f"ratio (such as reflectance): give {options.flag('quantity', 'density', 'ratio')}"
        )
    return resample(rows.values, source, grid, quantity)


def _labels(files: dict[str, list[xr.DataArray]]) -> dict[str, np.ndarray]:
    """The rows' names and groups, where every part has them. Several files name their rows by their stems."""

    def gathered(parts: list[xr.DataArray], name: str) -> list[object] | None:
        known = all(name in part.coords for part in parts)
        return [label for part in parts for label in part[name].values.tolist()] if known else None

    every = [part for parts in files.values() for part in parts]
    labels = {name: gathered(every, name) for name in ("row", "group")}
    if len(files) > 1:
        named = {
            stem: row_names(stem, gathered(parts, "row"), sum(map(len, parts)))
            for stem, parts in files.items()
        }
        labels["row"] = [name for names in named.values() for name in names]
        if labels["group"] is None and any("group" in part.coords for part in every):
            labels["group"] = [
                group for stem, parts in files.items() for group in gathered(parts, "group") or named[stem]
            ]
    return {name: np.array(values) for name, values in labels.items() if values is not None}


def _is_unmarked_percent(spectra: xr.DataArray) -> bool:
    """Whether ratios that state no unit are too large to be fractions."""
    stated = spectra.attrs.get("units") in ("1", "%", *ABSORBANCES)
    return spectra.attrs.get("quantity") == "ratio" and not stated and np.median(spectra) > _LARGEST_FRACTION
