"""Reading and writing the project's netCDF files."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prismless.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 1
PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only once the block has finished."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as folder:
        partial = Path(folder) / target.name
        yield partial
        partial.replace(target)


def stamped(dataset: xr.Dataset, **provenance: str | int | float) -> xr.Dataset:
    """`dataset` with the format version and provenance, and without encodings that could cut strings."""
    return dataset.drop_encoding().assign_attrs(
        prismless_format=FORMAT_VERSION, prismless_version=version("prismless"), **provenance
    )


def write_netcdf(dataset: xr.Dataset, path: PathLike, **provenance: str | int | float) -> None:
    with replacing(path) as partial:
        stamped(dataset, **provenance).to_netcdf(partial, engine="netcdf4")


def open_netcdf(path: PathLike) -> xr.Dataset:
    """The file, opened lazily."""
    import xarray as xr

    try:
        dataset = xr.open_dataset(path, engine="netcdf4")
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path}: not a readable netCDF file ({getattr(error, 'strerror', error)})"
        ) from None
    found = dataset.attrs.get("prismless_format", FORMAT_VERSION)
    if found > FORMAT_VERSION:
        dataset.close()
        raise InputError(f"{path}: format {found} is newer than this release reads; upgrade prismless")
    return dataset


def read_netcdf(path: PathLike) -> xr.Dataset:
    """The whole file, in memory."""
    with open_netcdf(path) as dataset:
        return dataset.load()


def own_dimensions(name: str, array: Any) -> list[str]:
    """`name.0`, `name.1`, ...: dimensions for an array that shares none with others."""
    return [f"{name}.{number}" for number in range(array.ndim)]
