"""Reading rows of numbers over a spectral axis, which responses and spectra have in common."""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.types import Floats, finite_array
from prismless.errors import InputError
from prismless.files.axes import given_axis, own_axis, resolved_axis, variable_axis
from prismless.files.band_layout import choose_layout
from prismless.files.file_checks import check_loadable
from prismless.files.formats import axis_variables, has_dimensions, pick
from prismless.files.names import names_axis
from prismless.files.options import Options
from prismless.files.table import Table


def over_bands(
    content: Table | xr.Dataset, kind: str, options: Options, grid: SpectralAxis | None = None
) -> xr.DataArray:
    """The file's `kind` as (row, band), in the file's order. A file with no axis is taken to be on `grid`."""
    given, title = given_axis(content, options)
    attrs = {}
    if isinstance(content, xr.Dataset):
        array = pick(content, kind, options)
        check_loadable([array.shape])
        if has_dimensions(array) and (found := _band_dimension(content, array)):
            return _from_labelled(array, *found, given, title, options, grid)
        if array.ndim > 2:
            raise InputError(f"{array.name} has shape {array.shape}, but must have one or two dimensions")
        if given is None and len(own := axis_variables(content)) == 1 and own[0] != array.name:
            given, title = variable_axis(content, own[0])
        content, attrs = Table.of_array(array.values, options), array.attrs
    layout = choose_layout(content, kind, given, options, grid)
    layout.refuse_non_finite()
    listed, own_title = own_axis(layout.across)
    axis = resolved_axis(
        listed if given is None else given, title or own_title, layout.values.shape[1], options, grid
    )
    coords: dict[str, Any] = dict(axis.coords())
    if layout.down.values is not None:
        coords["row"] = layout.down.values
    if groups := layout.down.side.groups:
        coords["group"] = ("row", groups[-len(layout.values) :])
    return xr.DataArray(np.array(layout.values, dtype=float), coords, ("row", "band"), attrs=attrs)


def _band_dimension(dataset: xr.Dataset, array: xr.DataArray) -> tuple[str, xr.DataArray | None] | None:
    """The dimension of a netCDF, ENVI or JCAMP array that holds bands, and its coordinate."""
    with_units = [
        name for name in array.coords if str(name).startswith("band") and "units" in array[name].attrs
    ]
    for name in (*axis_variables(dataset), *with_units):
        if dataset[name].ndim == 1 and dataset[name].dims[0] in array.dims:
            return str(dataset[name].dims[0]), dataset[name]
    return next(((str(name), None) for name in array.dims if name == "band" or names_axis(str(name))), None)


def _from_labelled(
    array: xr.DataArray,
    band: str,
    coordinate: xr.DataArray | None,
    given: Floats | slice | None,
    title: str,
    options: Options,
    grid: SpectralAxis | None,
) -> xr.DataArray:
    if coordinate is not None:
        given = coordinate.values if given is None else given
        title = title or str(coordinate.attrs.get("units") or coordinate.name)
    axis = resolved_axis(given, title, array.sizes[band], options, grid)
    array = array.transpose(..., band)
    coords: dict[str, Any] = dict(axis.coords())
    if array.ndim == 2:
        for name, source in (("row", array.dims[0]), ("group", "group")):
            if source in array.coords and array[source].dims == array.dims[:1]:
                coords[name] = ("row", array[source].values)
    values = finite_array(array.values, str(array.name)).reshape(-1, len(axis))
    return xr.DataArray(values, coords, ("row", "band"), attrs=array.attrs)
