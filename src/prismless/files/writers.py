"""Writing results as netCDF or CSV. A file appears only once it is complete."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from prismless.arrays.atomic import PathLike, replacing
from prismless.arrays.axis import axis_of
from prismless.arrays.netcdf import RATIO_UNITS, write_netcdf
from prismless.arrays.units import ABSORBANCES
from prismless.errors import InputError
from prismless.files.file_checks import MAX_TABLE_CELLS
from prismless.files.image_results import IMAGE_RESULTS, write_image

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

FLAGS = ("converged", "misfit", "saturated")
COLUMN_ENDINGS = {"spectrum": "", "lower": " lower", "upper": " upper"}
_LONG_NAMES = {
    "lower": "lower bound of the 95% interval",
    "upper": "upper bound of the 95% interval",
    "saturated": "number of saturated channels",
}


def as_text(name: object) -> str:
    """`name` as a CSV cell that a spreadsheet will not run as a formula."""
    formula = isinstance(name, str) and (name.lstrip().startswith(tuple("=+-@")) or name[:1] in ("\t", "\r"))
    return f"'{name}" if formula else str(name)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[PathLike | None]) -> None:
    """Refuse, before any work is done, outputs that would replace an input or each other."""
    taken = {Path(path).resolve(): "an input" for path in inputs if path is not None}
    for output in filter(None, outputs):
        if output.exists() and not output.is_file():
            raise InputError(f"{output}: not a regular file, so it cannot be an output")
        for path, role in taken.items():
            if output.resolve() == path or (output.exists() and path.exists() and output.samefile(path)):
                raise InputError(f"{output}: it is also {role}; choose another name")
        taken[output.resolve()] = "another output"


def check_fits_csv(cells: int, path: PathLike) -> None:
    if Path(path).suffix.lower() == ".csv" and cells > MAX_TABLE_CELLS:
        raise InputError(f"{path}: the result is over the limit of {MAX_TABLE_CELLS:,} cells; write .nc")


def write_result(result: xr.Dataset, path: PathLike, intervals: bool = False) -> None:
    """Write what `Model.reconstruct` returned to a file.

    Parameters
    ----------
    result : xarray.Dataset
        A lazy one is written block by block.
    path : str or Path
        A .nc file gets everything. A .csv file gets a column for each spectrum. An image's spectra
        can also go to an ENVI cube (.hdr) or a TIFF file (.tif).
    intervals : bool
        Whether the bounds of the 95% intervals are written too, where the file is not .nc.
    """
    suffix = Path(path).suffix.lower()
    if suffix == ".csv":
        table, flags = _spectra_table(result, path, intervals), flags_path(path)
        if flags.exists() and not flags.read_bytes().startswith(b"spectrum,converged"):
            raise InputError(f"{flags} is where the flags of {path} go, and it holds something else")
        write_table(table, path)
        flagged = _flags_table(result)
        write_table(flagged, flags) if len(flagged) else flags.unlink(missing_ok=True)
    elif suffix == ".nc":
        write_netcdf(_described(result), path)
    elif suffix in IMAGE_RESULTS:
        write_image(result, Path(path), intervals)
    else:
        raise InputError(f"{path}: the output must end in .nc or .csv, or for an image in .hdr or .tif")


def flags_path(path: PathLike) -> Path:
    """The file beside a CSV result that lists its flagged spectra. Its own layout has no room."""
    return Path(path).with_suffix(".flags.csv")


def write_table(table: pd.DataFrame, path: PathLike) -> None:
    with replacing(path) as partial:
        table.rename(columns=as_text).to_csv(partial, index=False, na_rep="NaN")


def sample_names(array: xr.DataArray) -> list[str]:
    """A name for each element of `array`, in order: its text labels, or such as `y=3 x=5`."""
    parts = [
        [label if isinstance(label, str) else f"{name}={label}" for label in array[name].values]
        for name in array.dims
    ]
    return [" ".join(map(str, labels)) or "spectrum" for labels in product(*parts)]


def _described(result: xr.Dataset) -> xr.Dataset:
    """With the attributes that the CF conventions ask for."""
    result = result.copy()
    for name, variable in result.variables.items():
        variable.attrs = {
            "long_name": _LONG_NAMES.get(str(name), str(name).replace("_", " "))
        } | variable.attrs
        if (units := variable.attrs.get("units")) in ABSORBANCES:
            variable.attrs |= {"units": "1", RATIO_UNITS: units}
    history = f"Reconstructed by prismless with {result.attrs.get('method')}"
    return result.assign_attrs(
        {"title": "Reconstructed spectra", "history": history} | result.attrs, Conventions="CF-1.11"
    )


def _flags_table(result: xr.Dataset) -> pd.DataFrame:
    import pandas as pd

    flags = {name: result[name].values.ravel().astype(int) for name in FLAGS if name in result}
    flags = {name: values for name, values in flags.items() if name != "saturated" or values.any()}
    table = pd.DataFrame({"spectrum": [*map(as_text, sample_names(result["converged"]))], **flags})
    return table[(table["converged"] == 0) | table.iloc[:, 2:].any(axis=1)]


def _spectra_table(result: xr.Dataset, path: PathLike, intervals: bool) -> pd.DataFrame:
    import pandas as pd

    if intervals and "lower" not in result:
        raise InputError(f"{result.attrs.get('method')} gives no intervals")
    parts = COLUMN_ENDINGS if intervals else {"spectrum": ""}
    check_fits_csv(result["spectrum"].size, path)
    axis = axis_of(result)
    values = np.stack([result[part].values.reshape(-1, len(axis)) for part in parts], axis=1)
    names = [name + ending for name in sample_names(result["converged"]) for ending in parts.values()]
    table = pd.DataFrame(values.reshape(-1, len(axis)).T, columns=names)
    table.insert(0, f"{axis.kind} ({axis.units})", axis.values, allow_duplicates=True)
    return table
