"""Opening a file by its extension, as a table or as arrays, and picking one of those."""

import re
from pathlib import Path

import numpy as np
import xarray as xr

from prismless.errors import InputError, unknown_name
from prismless.files.formats import NETCDF
from prismless.files.formats.arrays import open_arrays
from prismless.files.formats.documents import is_cgats, json_cells, parse_cgats, parse_xml
from prismless.files.formats.envi import envi_header, open_envi
from prismless.files.formats.images import IMAGES, open_image
from prismless.files.formats.jcamp import parse_jcamp
from prismless.files.formats.netcdf import HDF5, open_checked, open_hdf5
from prismless.files.formats.text import text_of
from prismless.files.formats.workbook import sheet_cells
from prismless.files.logs import text_table
from prismless.files.options import Options
from prismless.files.tables.cells import Cells
from prismless.files.tables.extent import find_table
from prismless.files.tables.lines import lines_of
from prismless.files.tables.names import meaning, names_axis
from prismless.files.tables.settings import Settings, overridden
from prismless.files.tables.table import Table
from prismless.instruments.exposure import unit_in_seconds

_JCAMP = (".jdx", ".dx", ".jcamp", ".jcm")
_USUAL_NAMES = {
    "response": ("response", "a"),
    "spectrum": ("spectrum", "spectra"),
    "measurement": ("measurement", "measurements", "readings", "y"),
}


def open_file(
    path: Path, options: Options, readings: bool = False, channels: int | None = None
) -> Table | xr.Dataset:
    """A table, or the file's arrays. Those of a format without dimensions get ones called `name.0`, ...

    If the file holds `readings`, of that many `channels` where they are known, text may be a serial log.
    """
    suffix = path.suffix.lower()
    if suffix in NETCDF:
        return open_checked(path)
    if suffix in HDF5:
        return open_hdf5(path)
    if suffix in (".xlsx", ".xlsm"):
        return find_table(sheet_cells(path, options), options)
    if suffix in (".xls", ".ods") and path.read_bytes().startswith((b"PK", b"\xd0\xcf")):
        raise InputError(f"{suffix} workbooks are not read: save it as .xlsx or .csv")
    if suffix in (".npy", ".npz", ".mat"):
        return open_arrays(path, options)
    if header := envi_header(path):
        return open_envi(header, None if header == path else path, options)
    if suffix in IMAGES:
        return open_image(path)
    text = text_of(path, options)
    if suffix in _JCAMP or re.match(r"\s*(\$\$.*\n)*##TITLE", text, re.I):
        return parse_jcamp(text)
    if suffix == ".spdx" or re.match(r"\s*<(\?xml|IESTM|sensor_calibration)", text):
        return parse_xml(text)
    content: Cells | xr.Dataset | None = None
    if is_cgats(text):
        content = parse_cgats(text, options, readings)
    elif suffix == ".json" or re.match(r"\s*[\[{]", text):
        content = json_cells(text, options, must_be_json=suffix == ".json")
    if content is not None:
        return find_table(content, options, readings) if isinstance(content, Cells) else content
    return text_table(lines_of(text, options), options, readings, channels)[0]


def pick(dataset: xr.Dataset, kind: str, options: Options) -> xr.DataArray:
    """The array that the user named, else the one named for its role or kind, else the only one."""
    if options.variable is not None:
        wanted, known = options.variable.strip("/").replace("/", "."), list(map(str, dataset.variables))
        names = [wanted] if wanted in known else [name for name in known if name.endswith(f".{wanted}")]
        if len(names) != 1:
            raise unknown_name("variable", options.variable, known)
    else:
        axes = axis_variables(dataset)
        arrays = [
            str(name) for name, array in dataset.items() if array.dtype.kind in "fiubc" and array.size > 1
        ]
        arrays = [name for name in arrays if name != options.axis and name not in axes] or arrays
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
    axes = [str(name) for name in lists if names_axis(_leaf(name))]
    # `bands` may as well number them.
    bands = [
        str(name) for name in lists if _leaf(name).lower() == "bands" and dataset[name].dtype.kind in "fiu"
    ]
    return axes or [name for name in bands if dataset[name].size > 1 and dataset[name].min() > 100]


def has_dimensions(array: xr.DataArray) -> bool:
    """Whether the file named the array's dimensions, rather than `open_file`."""
    return not str(array.dims[0]).endswith(".0")


def array_settings(dataset: xr.Dataset, array: xr.DataArray, options: Options) -> dict[str, xr.Variable]:
    """The exposure times and gains among a file's attributes and variables, with any unit in their names."""
    stated = Settings(options.exposure_names)
    for name, value in (dataset.attrs | array.attrs).items():
        if stated.is_setting(str(name)) and np.size(value) == 1:
            stated.state(str(name), str(np.ravel(value)[0]))
    own = {}
    for name, variable in dataset.variables.items():
        if variable.dtype.kind in "fiu" and stated.is_setting(leaf := _leaf(name)) and name != array.name:
            unit = variable.attrs.get("units", "")
            typed = unit_in_seconds(f"({unit})") and not unit_in_seconds(leaf)
            values = variable.compute().astype(float)
            own[f"{leaf} ({unit})" if typed else leaf] = values.squeeze() if values.size == 1 else values
    return overridden({name: xr.Variable((), value) for name, value in stated.current.items()}, own)


def _leaf(name: object) -> str:
    return str(name).rpartition(".")[2]
