"""Other programs' netCDF and HDF5 files, and the marks for missing values that xarray leaves in them."""

import warnings
from pathlib import Path

import numpy as np
import xarray as xr

from prismless.arrays.netcdf import engine_for, open_netcdf, own_dimensions
from prismless.files.file_checks import parsing

HDF5 = (".h5", ".hdf5", ".he5", ".hdf", ".nxs")


def open_checked(path: Path) -> xr.Dataset:
    """The variables of a netCDF file. Those in a group are called `group.name`."""
    with path.open("rb") as file:
        classic = file.read(4) in (b"CDF\x01", b"CDF\x02")
    if classic:
        from scipy.io import netcdf_file

        # The netCDF library reads zeros from the missing part of a classic file; scipy notices.
        with parsing("netCDF"), warnings.catch_warnings(action="ignore"):
            netcdf_file(path).close()
    root = open_netcdf(path)
    if classic or "prismless_format" in root.attrs:
        return root
    root.close()
    with parsing("netCDF"):
        return _flattened(xr.open_groups(path, engine=engine_for(path), decode_timedelta=False))


def open_hdf5(path: Path) -> xr.Dataset:
    with parsing("HDF5"):
        return _flattened(
            xr.open_groups(path, engine="h5netcdf", phony_dims="access", decode_timedelta=False)
        )


def _flattened(groups: dict[str, xr.Dataset]) -> xr.Dataset:
    """All groups as one dataset. An array whose dimensions have no names gets its own."""
    whole = xr.Dataset()
    for path, group in groups.items():
        prefix = f"{path.strip('/')}.".replace("/", ".").lstrip(".")
        # A dimension or a coordinate keeps its plain name unless another group has taken that.
        taken = [name for name, size in group.sizes.items() if whole.sizes.get(name, size) != size]
        taken += [name for name in group.coords if name in whole.variables]
        group = group.rename({name: f"{prefix}{name}" for name in (*taken, *group.data_vars) if prefix})
        for name, variable in group.variables.items():
            if any("phony_dim" in str(dimension) for dimension in variable.dims):
                variable = variable.to_base_variable().copy(deep=False)
                variable.dims = own_dimensions(str(name), variable)
            (whole.coords if name in group.coords else whole)[name] = variable
        whole.attrs = group.attrs | whole.attrs
    return whole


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
