"""Opening a file by its extension, as a table or as arrays, and picking one of those."""

import csv
import re
from pathlib import Path

import xarray as xr

from prismless.errors import InputError, unknown_name
from prismless.files.file_checks import parsing
from prismless.files.formats import NETCDF
from prismless.files.formats.arrays import open_arrays
from prismless.files.formats.envi import envi_header, open_envi
from prismless.files.formats.jcamp import parse_jcamp
from prismless.files.formats.netcdf import open_checked
from prismless.files.formats.text import text_of
from prismless.files.formats.workbook import sheet_cells
from prismless.files.options import Options
from prismless.files.tables.extent import find_table
from prismless.files.tables.lines import text_cells
from prismless.files.tables.names import meaning, names_axis
from prismless.files.tables.table import Table

_JCAMP = (".jdx", ".dx", ".jcamp", ".jcm")
_USUAL_NAMES = {
    "response": ("response", "a"),
    "spectrum": ("spectrum", "spectra"),
    "measurement": ("measurement", "measurements", "readings", "y"),
}


def open_file(path: Path, options: Options) -> Table | xr.Dataset:
    """A table, or the file's arrays. Those of a format without dimensions get ones called `name.0`, ..."""
    suffix = path.suffix.lower()
    if suffix in NETCDF:
        return open_checked(path)
    if suffix in (".xlsx", ".xlsm"):
        return find_table(sheet_cells(path, options), options)
    if suffix in (".xls", ".ods") and path.read_bytes().startswith((b"PK", b"\xd0\xcf")):
        raise InputError(f"{suffix} workbooks are not read: save it as .xlsx or .csv")
    if suffix in (".npy", ".npz", ".mat"):
        return open_arrays(path, options)
    if header := envi_header(path):
        return open_envi(header, None if header == path else path, options)
    text = text_of(path, options)
    if suffix in _JCAMP or re.match(r"\s*(\$\$.*\n)*##TITLE", text, re.I):
        return parse_jcamp(text)
    with parsing("text", csv.Error):
        return find_table(text_cells(text, options), options)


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
        arrays = [name for name in arrays if meaning(_leaf(name)) != "exposure"] or arrays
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
