"""Arrays too large to load: ENVI and .npy files, read one block of pixels at a time."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from prismless.errors import InputError
from prismless.files.file_checks import parsing

BLOCK_PIXELS = 8192
_ENVI_DIMS = {"bsq": ("channel", "y", "x"), "bil": ("y", "channel", "x"), "bip": ("y", "x", "channel")}
_ENVI_DATA = ("", ".img", ".dat", ".raw", ".bin", ".bsq", ".bil", ".bip")


@dataclass
class _OnDisk(BackendArray):
    """Raw values in a file. Each block maps it anew, since pages that stay mapped count as memory."""

    path: Path
    stored: np.dtype[Any]
    shape: tuple[int, ...]
    offset: int
    order: Any = "C"

    @property
    def dtype(self) -> np.dtype[Any]:  # type: ignore[override]
        return self.stored.newbyteorder("=")

    def __getitem__(self, key: Any) -> NDArray[Any]:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def _read(self, key: Any) -> NDArray[Any]:
        return np.array(
            np.memmap(self.path, self.stored, "r", self.offset, self.shape, self.order)[key], self.dtype
        )


def in_blocks(readings: xr.DataArray) -> xr.DataArray:
    """`readings` (..., channel) in memory if they are few, else as a dask array of whole pixels."""
    if math.prod(readings.shape[:-1]) <= BLOCK_PIXELS:
        return readings.load()
    sizes, room = {"channel": -1}, BLOCK_PIXELS
    for name in reversed([name for name in readings.dims if name != "channel"]):
        sizes[str(name)] = max(min(room, readings.sizes[name]), 1)
        room //= readings.sizes[name]
    return readings.chunk(sizes)


def npy_array(path: Path) -> Any:
    mapped = np.lib.format.open_memmap(path, "r")
    order = "F" if np.isfortran(mapped) else "C"
    return indexing.LazilyIndexedArray(
        _OnDisk(path.resolve(), mapped.dtype, mapped.shape, mapped.offset, order)
    )


def envi_header(path: Path) -> Path | None:
    """The header of an ENVI cube, given either of its two files."""
    if path.suffix.lower() == ".hdr":
        return path
    beside = [path.with_suffix(".hdr"), Path(f"{path}.hdr")] if path.suffix.lower() in _ENVI_DATA else []
    return next((header for header in beside if header.is_file()), None)


def envi_cube(header: Path, data: Path | None) -> xr.DataArray:
    from spectral.io import envi

    with parsing("ENVI"), warnings.catch_warnings(action="ignore"):
        image = envi.open(str(header.resolve()), data and str(data.resolve()))
        fields = image.metadata
        dims = _ENVI_DIMS[fields["interleave"].lower()]
        sizes = {"y": image.nrows, "x": image.ncols, "channel": image.nbands}
        stored = _OnDisk(
            Path(image.filename), np.dtype(image.dtype), tuple(sizes[dim] for dim in dims), image.offset
        )
        image.fid.close()
        needed, found = image.offset + math.prod(stored.shape) * image.sample_size, stored.path.stat().st_size
        if found != needed:
            raise InputError(
                f"the header describes {needed:,} bytes, but {stored.path.name} has {found:,}: "
                "the data are truncated, or the header is not theirs"
            )
        cube = xr.Dataset({"cube": (dims, indexing.LazilyIndexedArray(stored), _envi_encoding(fields))})
        cube = xr.decode_cf(cube).assign_coords(_envi_map(fields, sizes))
        if "wavelength" in fields:
            units = fields.get("wavelength units", "").lower().replace("wavenumber", "cm-1")
            cube.coords["wavelength"] = ("channel", np.array(fields["wavelength"], float), {"units": units})
    kept = {name.replace(" ", "_"): fields.get(name) for name in ("map info", "coordinate system string")}
    return cube["cube"].assign_attrs({name: ",".join(parts) for name, parts in kept.items() if parts})


def _envi_encoding(fields: dict[str, Any]) -> dict[str, Any]:
    encoding: dict[str, Any] = {}
    if "data ignore value" in fields:
        encoding["missing_value"] = float(fields["data ignore value"])
    if "reflectance scale factor" in fields:
        encoding["scale_factor"] = np.float32(1 / float(fields["reflectance scale factor"]))
    return encoding


def _envi_map(fields: dict[str, Any], sizes: dict[str, int]) -> dict[str, Any]:
    """Pixel centres on the map, for an image that is not rotated."""
    entries = fields.get("map info", [])
    rotations = [float(entry.partition("=")[2]) for entry in entries if entry.startswith("rotation")]
    if len(entries) < 7 or any(rotations):
        return {}
    column, row, east, north, width, height = map(float, entries[1:7])
    return {
        "x": east + (np.arange(sizes["x"]) + 1.5 - column) * width,
        "y": north - (np.arange(sizes["y"]) + 1.5 - row) * height,
    }
