"""Reading and writing the project's netCDF files."""

from __future__ import annotations

import hashlib
import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prismless.arrays.atomic import PathLike, replacing
from prismless.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 3
# A file is sealed by appending this mark and the SHA-256 of all before it, where netCDF readers do not look.
# The mark stands twice, a disk block apart, so that a file which loses one block is still known to be sealed.
# Another program that edits or copies the data drops the seal.
_MARK, _DIGEST_BYTES = b"prismless seal", 32
_SEAL = _MARK + bytes(4096) + _MARK
# The CF conventions know no unit `absorbance`. A result states the unit 1, and names it in this attribute.
RATIO_UNITS = "ratio_units"


def stamped(dataset: xr.Dataset, **provenance: str | int | float) -> xr.Dataset:
    """`dataset` with the format version and provenance, and without encodings that could cut strings."""
    return dataset.drop_encoding().assign_attrs(
        prismless_format=FORMAT_VERSION, prismless_version=version("prismless"), **provenance
    )


def write_netcdf(
    dataset: xr.Dataset, path: PathLike, groups: Mapping[str, xr.Dataset] = {}, **provenance: Any
) -> None:
    """The file is sealed with a checksum. A lazy array is written block by block, with one for each."""
    import xarray as xr

    tree = xr.DataTree.from_dict(
        {"/": stamped(dataset, **provenance)} | {name: part.drop_encoding() for name, part in groups.items()}
    )
    lazy = {
        name: {"chunksizes": array.data.chunksize, "fletcher32": True}
        for name, array in dataset.items()
        if array.chunks
    }
    # The CF conventions allow no missing value in a dimension's own coordinate.
    encoding = lazy | {
        name: {"_FillValue": None} for name in dataset.indexes if dataset[name].dtype.kind == "f"
    }
    with replacing(path) as partial:
        # h5py crashes once a write has failed, so it writes to memory what is in memory.
        engine, buffer = engine_for(partial), io.BytesIO()
        try:
            tree.to_netcdf(
                partial if lazy or engine == "netcdf4" else buffer, engine=engine, encoding={"/": encoding}
            )
        except RuntimeError:
            # The library says only "HDF error". If writing is at fault, another write names the cause.
            with partial.open("ab") as file:
                file.write(bytes(2**20))
            raise
        if not lazy:
            with partial.open("a+b") as file:
                file.write(buffer.getbuffer())
                file.write(_SEAL)
                file.seek(0)
                file.write(hashlib.file_digest(file, "sha256").digest())


def is_sealed(path: PathLike) -> bool:
    """Whether the file still has the checksum that `write_netcdf` gave it. Opening it checks that."""
    with Path(path).open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - len(_SEAL) - _DIGEST_BYTES, 0))
        return _MARK in file.read()


def _check_seal(path: PathLike) -> None:
    """Runs before the netCDF library sees the file, because damage to a file's index can hang it."""
    if is_sealed(path):
        content = memoryview(Path(path).read_bytes())
        if hashlib.sha256(content[:-_DIGEST_BYTES]).digest() != content[-_DIGEST_BYTES:]:
            raise ValueError("its checksum does not match")


def engine_for(path: PathLike) -> Any:
    """On Windows the netCDF library opens ASCII paths only. Other systems take the same way round."""
    if str(Path(path).absolute()).isascii():
        return "netcdf4"
    import h5py

    return "scipy" if Path(path).is_file() and not h5py.is_hdf5(path) else "h5netcdf"


@contextmanager
def _reading(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RuntimeError, AttributeError, TypeError, KeyError) as error:
        cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        raise InputError(f"{path}: not a readable netCDF file, or a damaged one ({cause})") from None


def open_netcdf(path: PathLike) -> xr.Dataset:
    """The file, opened lazily."""
    import xarray as xr

    with _reading(path):
        _check_seal(path)
        dataset = xr.open_dataset(path, engine=engine_for(path))
    found = dataset.attrs.get("prismless_format", FORMAT_VERSION)
    if found > FORMAT_VERSION:
        dataset.close()
        raise InputError(f"{path}: format {found} is newer than this release reads; upgrade prismless")
    for variable in dataset.variables.values():
        if RATIO_UNITS in variable.attrs:
            variable.attrs["units"] = variable.attrs.pop(RATIO_UNITS)
    return dataset


def read_netcdf(path: PathLike) -> xr.Dataset:
    """The whole file, in memory."""
    with open_netcdf(path) as dataset, _reading(path):
        return dataset.load()


def own_dimensions(name: str, array: Any) -> list[str]:
    """`name.0`, `name.1`, ...: dimensions for an array that shares none with others."""
    return [f"{name}.{number}" for number in range(array.ndim)]
