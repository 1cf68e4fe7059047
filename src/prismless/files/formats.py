"""Opening a file by its extension, as a table or as an array with named dimensions."""

from __future__ import annotations

import contextlib
import io
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from prismless.arrays.netcdf import open_netcdf, own_dimensions
from prismless.errors import InputError, unknown_name
from prismless.files.cells import sheet_cells, text_cells
from prismless.files.cubes import envi_cube, envi_header, npy_array
from prismless.files.file_checks import MAX_LOADED_VALUES, MAX_TEXT_BYTES, check_loadable, check_size, parsing
from prismless.files.names import names_axis
from prismless.files.options import Options
from prismless.files.table import Table, find_table

NETCDF = (".nc", ".nc4", ".cdf", ".netcdf")
_JCAMP = (".jdx", ".dx", ".jcamp", ".jcm")
_RATIOS = ("transmittance", "transmission", "reflectance", "absorbance")
_USUAL_NAMES = {
    "response": ("response", "a"),
    "spectrum": ("spectrum", "spectra"),
    "measurement": ("measurement", "measurements", "readings", "y"),
}


def open_file(path: Path, options: Options) -> Table | xr.Dataset:
    """A table, or the file's arrays. Those of a format without dimensions get ones called `name.0`, ..."""
    suffix = path.suffix.lower()
    if suffix in NETCDF:
        return _netcdf(path)
    if suffix in (".xlsx", ".xlsm"):
        return find_table(sheet_cells(path, options), options)
    if suffix in (".xls", ".ods"):
        raise InputError(f"{suffix} workbooks are not read: save it as .xlsx or .csv")
    if suffix in _JCAMP:
        return _jcamp(path)
    if suffix in (".npy", ".npz", ".mat"):
        with parsing(suffix):
            arrays = {".npy": _npy, ".npz": _npz, ".mat": _mat}[suffix](path, options)
        named = {name: (own_dimensions(name, array), array) for name, array in arrays.items()}
        return xr.Dataset(named)
    if header := envi_header(path):
        return envi_cube(header, None if header == path else path).to_dataset(name="cube")
    return find_table(text_cells(path, options), options)


def pick(dataset: xr.Dataset, kind: str, options: Options) -> xr.DataArray:
    """The array that the user named, else the one named for its role or kind, else the only one."""
    if options.variable is not None:
        if options.variable not in dataset.variables:
            raise unknown_name("variable", options.variable, map(str, dataset.variables))
        names = [options.variable]
    else:
        arrays = [
            str(name) for name, array in dataset.items() if array.dtype.kind in "fiubc" and array.size > 1
        ]
        arrays = [name for name in arrays if name != options.axis and not names_axis(_leaf(name))] or arrays
        others = {other for other in _USUAL_NAMES if other != kind}
        names = [name for name in arrays if options.is_role(_leaf(name))]
        names = names or [name for name in arrays if _leaf(name).lower() in _USUAL_NAMES[kind]]
        names = names or [name for name in arrays if name not in others]
        if len(names) != 1:
            listed = ", ".join(names or map(str, dataset)) or "no arrays"
            raise InputError(
                f"it holds {listed}; to say which is the {kind}, give {options.flag('variable', 'NAME')}"
            )
    array = dataset[names[0]]
    if array.dtype.kind not in "fiub" or not array.size or not array.ndim:
        raise InputError(f"{names[0]} is not an array of real numbers: it is {array.dtype} {array.shape}")
    return array


def axis_variables(dataset: xr.Dataset) -> list[str]:
    lists = [name for name, array in dataset.variables.items() if array.shape and array.size in array.shape]
    return [str(name) for name in lists if names_axis(_leaf(name))]


def has_dimensions(array: xr.DataArray) -> bool:
    """Whether the file named the array's dimensions, rather than `open_file`."""
    return not str(array.dims[0]).endswith(".0")


def _leaf(name: object) -> str:
    return str(name).rpartition(".")[2]


def _netcdf(path: Path) -> xr.Dataset:
    with path.open("rb") as file:
        classic = file.read(4) in (b"CDF\x01", b"CDF\x02")
    if classic:
        from scipy.io import netcdf_file

        # The netCDF library reads zeros from the missing part of a classic file; scipy notices.
        with parsing("netCDF"), warnings.catch_warnings(action="ignore"):
            netcdf_file(path).close()
    return open_netcdf(path)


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


def _jcamp(path: Path) -> xr.Dataset:
    import jcamp

    check_size(path.stat().st_size, MAX_TEXT_BYTES, "bytes of text")
    # The library prints its failed integrity checks and carries on.
    with parsing("JCAMP-DX"), contextlib.redirect_stdout(io.StringIO()) as complaints:
        content = jcamp.read(path.read_text("utf-8-sig", errors="replace").splitlines(keepends=True))
        blocks = [block for block in content.get("children") or [content] if len(block["y"])]
        if complaints.getvalue() or not blocks or "end" not in content:
            raise ValueError(complaints.getvalue().partition("\n")[0] or "no complete block of data")
        if any(len(block["y"]) != block.get("npoints", len(block["y"])) for block in blocks):
            raise ValueError("the number of points is not NPOINTS")
    dataset = xr.Dataset()
    for number, block in enumerate(blocks, 1):
        name = "spectrum" if len(blocks) == 1 else f"block{number}"
        units = str(block.get("yunits", "1")).lower()
        attrs = {"units": units} | ({"quantity": "ratio"} if any(word in units for word in _RATIOS) else {})
        band, sample = f"band{number}", f"sample{number}"
        coords = {
            band: (band, block["x"], {"units": str(block.get("xunits", ""))}),
            sample: [str(block.get("title", name))],
        }
        dataset[name] = xr.DataArray(block["y"][None], coords, (sample, band), attrs=attrs)
    return dataset
