"""Other programs' netCDF files, and the marks for missing values that xarray leaves in them."""

import warnings
from pathlib import Path

import numpy as np
import xarray as xr

from prismless.arrays.netcdf import open_netcdf
from prismless.files.file_checks import parsing


def open_checked(path: Path) -> xr.Dataset:
    with path.open("rb") as file:
        classic = file.read(4) in (b"CDF\x01", b"CDF\x02")
    if classic:
        from scipy.io import netcdf_file

        # The netCDF library reads zeros from the missing part of a classic file; scipy notices.
        with parsing("netCDF"), warnings.catch_warnings(action="ignore"):
            netcdf_file(path).close()
    return open_netcdf(path)


def valid(array: xr.DataArray) -> xr.DataArray:
    """With NaN for values that were never written, or that lie outside the stated valid range."""
    if "source" not in array.encoding:
        return array
    from netCDF4 import default_fillvals

    stored, attrs = np.dtype(array.encoding.get("dtype", array.dtype)), dict(array.attrs)
    scale, offset = (
        array.encoding.get(name, value) for name, value in (("scale_factor", 1), ("add_offset", 0))
    )
    with parsing("netCDF"):
        limits = attrs.pop("valid_range", (attrs.pop("valid_min", -np.inf), attrs.pop("valid_max", np.inf)))
        low, high = np.array(limits, dtype=float)
    # The limits are in the stored numbers, unless those are whole and the limits are not.
    packed = (scale != 1 or offset != 0) and not any(
        np.asarray(array.attrs[name]).dtype.kind == "f" and stored.kind != "f"
        for name in array.attrs.keys() - attrs.keys()
    )
    raw = array if scale == 1 and offset == 0 else (array.astype(float) - offset) / scale
    raw = raw.round() if raw is not array and stored.kind != "f" else raw
    bad = ((raw if packed else array) < low) | ((raw if packed else array) > high)
    # Bytes have no default, and the default of an unsigned type is a sensor's ordinary full scale.
    if "_FillValue" not in array.encoding and stored.kind in "fi" and stored.itemsize > 1:
        bad |= raw == stored.type(default_fillvals[stored.str[1:]])
    elif np.isinf([low, high]).all():
        return array
    return array.where(~bad).drop_attrs(deep=False).assign_attrs(attrs)
