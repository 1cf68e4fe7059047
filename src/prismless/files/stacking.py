"""The readings of several files as one array, with their channels in one order."""

import numpy as np
import xarray as xr

from prismless.arrays.labels import matching
from prismless.errors import InputError
from prismless.files.file_checks import naming
from prismless.files.sources import row_names
from prismless.instruments.exposure import SETTING, in_common_units


def stacked(files: dict[str, xr.DataArray]) -> xr.DataArray:
    """Tables one after another, or images along `file`, with their channels in the order of the first."""
    files = dict(zip(files, in_common_units(list(files.values())), strict=True))
    (first_stem, first), parts = next(iter(files.items())), []
    for stem, part in files.items():
        if part.shape[-1] != first.shape[-1] or (
            max(part.ndim, first.ndim) > 2 and part.sizes != first.sizes
        ):
            raise InputError(f"{stem} has shape {part.shape}, but {first_stem} has {first.shape}")
        with naming(stem):
            part = in_order_of(part, first)
        if odd := {name for name in {*part.coords} ^ {*first.coords} if str(name).startswith(SETTING)}:
            raise InputError(f"only one of {first_stem} and {stem} has the {odd.pop()}")
        part = without_channel_labels(part)
        if part.ndim <= 2:
            part = part.expand_dims("sample") if part.ndim == 1 else part.rename({part.dims[0]: "sample"})
            labels = part["sample"].values.tolist() if "sample" in part.coords else None
            part = part.assign_coords(
                sample=row_names(stem, labels, len(part)), file=("sample", [stem] * len(part))
            )
        parts.append(part if part.ndim <= 2 else part.expand_dims(file=[stem]))
    shared = set.intersection(*({*part.coords} for part in parts))
    parts = [part.drop_vars({*part.coords} - shared) for part in parts]
    readings = xr.concat(parts, parts[0].dims[0], coords="different", compat="equals", join="override")
    return readings.assign_coords(channel=first["channel"].values) if "channel" in first.coords else readings


def in_order_of(readings: xr.DataArray, first: xr.DataArray) -> xr.DataArray:
    """The readings with their channels in the order of an earlier file's, if both label them."""
    if "channel" not in readings.coords or "channel" not in first.coords:
        return readings
    complaint = (
        "its channels are not named as those of the first readings; --ignore-labels matches them by position"
    )
    order = matching(readings["channel"].values, first["channel"].values, complaint)
    return readings if (np.diff(order) > 0).all() else readings.isel(channel=order)


def without_channel_labels(readings: xr.DataArray) -> xr.DataArray:
    return readings.drop_vars(
        [name for name in readings.coords if "channel" in readings[name].dims and name != "bad"]
    )
