"""NumPy's and MATLAB's files, whose arrays have names but no named dimensions."""

import warnings
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from prismless.arrays.netcdf import own_dimensions
from prismless.files.cubes import npy_array
from prismless.files.file_checks import MAX_LOADED_VALUES, check_loadable, check_size, parsing
from prismless.files.options import Options


def open_arrays(path: Path, options: Options) -> xr.Dataset:
    suffix = path.suffix.lower()
    with parsing(suffix):
        arrays = {".npy": _npy, ".npz": _npz, ".mat": _mat}[suffix](path, options)
    return xr.Dataset({name: (own_dimensions(name, array), array) for name, array in arrays.items()})


def _npy(path: Path, options: Options) -> dict[str, Any]:
    return {"array": npy_array(path)}


def _npz(path: Path, options: Options) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        check_size(sum(member.file_size for member in archive.infolist()), 8 * MAX_LOADED_VALUES, "bytes")
    arrays = {}
    with np.load(path, allow_pickle=False) as archive:
        for name in archive:
            try:
                arrays[name] = archive[name]
            except ValueError as error:
                if "allow_pickle" not in str(error) or options.variable == name:
                    raise
    return arrays


def _mat(path: Path, options: Options) -> dict[str, Any]:
    import pymatreader

    check_loadable(shape for _, shape, _ in pymatreader.whosmat(path))
    with warnings.catch_warnings(action="ignore"):
        return dict(_leaves(pymatreader.read_mat(path)))


def _leaves(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A struct's arrays, named as in MATLAB: `calibration.A`."""
    for name, value in fields.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray):
            yield prefix + name, value
