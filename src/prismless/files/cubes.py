"""Arrays too large to load: ENVI and .npy files, read one block of pixels at a time."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

BLOCK_PIXELS = 8192


@dataclass
class OnDisk(BackendArray):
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


def in_blocks(readings: xr.DataArray, pixels: int | None = None) -> xr.DataArray:
    """`readings` (..., channel) in memory if they fit one block of so many `pixels`, else as a dask array."""
    sizes, room = {"channel": -1}, pixels or BLOCK_PIXELS
    if math.prod(readings.shape[:-1]) <= room:
        return readings.load()
    for name in reversed([name for name in readings.dims if name != "channel"]):
        sizes[str(name)] = max(min(room, readings.sizes[name]), 1)
        room //= readings.sizes[name]
    return readings.chunk(sizes)


def npy_array(path: Path) -> Any:
    mapped = np.lib.format.open_memmap(path, "r")
    order = "F" if np.isfortran(mapped) else "C"
    return indexing.LazilyIndexedArray(
        OnDisk(path.resolve(), mapped.dtype, mapped.shape, mapped.offset, order)
    )
