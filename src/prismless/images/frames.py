"""A mosaic's raw frames: by tile, by pixel, and as readings that have every channel."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from prismless.errors import InputError
from prismless.instruments.instrument import Instrument


def by_tile(frame: Any, shape: tuple[int, ...]) -> Any:
    """(..., row, column, place in the tile) for a frame (..., y, x) of whole tiles."""
    *leading, height, width = frame.shape
    tiles = frame.reshape(*leading, height // shape[0], shape[0], width // shape[1], shape[1])
    return tiles.swapaxes(-3, -2).reshape(*leading, height // shape[0], width // shape[1], -1)


def by_pixel(tiles: Any, shape: tuple[int, ...]) -> Any:
    """(y, x, channel) for `tiles` (row, column, place in the tile[, channel])."""
    rows, columns = tiles.shape[:2]
    return (
        tiles.reshape(rows, columns, *shape, -1)
        .swapaxes(1, 2)
        .reshape(rows * shape[0], columns * shape[1], -1)
    )


def tiles_of(instrument: Instrument, frames: Any) -> Any:
    """A mosaic's frames (..., y, x) as readings (..., y, x, channel), with one for each whole tile."""
    if instrument.mosaic is None or not is_frame(instrument, frames):
        return frames
    height, width = instrument.mosaic.shape
    cube = with_every_channel(instrument, frames)
    return cube[..., height - 1 :: height, width - 1 :: width, :]


def is_frame(instrument: Instrument, values: Any) -> bool:
    """Whether an array is one or more frames of a mosaic, and not readings of each of its channels."""
    if instrument.mosaic is None:
        return False
    if isinstance(values, xr.DataArray) and "channel" in values.dims:
        return values.sizes["channel"] == 1 and values.ndim > 2
    has_axes = isinstance(values, xr.DataArray) and {"y", "x"} <= set(values.dims)
    if has_axes and values.ndim == 2:
        return True
    sizes = np.shape(values)[-3:] if has_axes else np.shape(values)[-1:]
    return np.ndim(values) > 1 and instrument.channels not in sizes


def with_every_channel(instrument: Instrument, frames: Any) -> Any:
    """A mosaic's frames (..., y, x) as cubes, in which a pixel's other channels are those of its tile.

    A dark frame or a reference then goes through the Sensor as a cube's does. Anything else passes unchanged.
    """
    tile = instrument.mosaic
    if tile is None or not is_frame(instrument, frames):
        return frames
    if not isinstance(frames, xr.DataArray):
        frames = xr.DataArray(frames, dims=(*(f"frame_{n}" for n in range(np.ndim(frames) - 2)), "y", "x"))
    if "channel" in frames.dims:
        frames = frames.isel(channel=0, drop=True)
    if {"y", "x"} <= set(frames.dims):
        frames = frames.transpose(..., "y", "x")
    values, (height, width) = frames.values, frames.shape[-2:]
    if height < tile.shape[0] or width < tile.shape[1]:
        raise InputError(f"a frame of shape {(height, width)} is smaller than its mosaic, {tile.shape}")
    rows, columns = in_whole_tiles(height, tile.shape[0]), in_whole_tiles(width, tile.shape[1])
    first_places = np.unique(tile, return_index=True)[1]
    cube = by_tile(values[..., rows, :][..., columns], tile.shape)[..., first_places]
    cube = cube.repeat(tile.shape[0], axis=-3).repeat(tile.shape[1], axis=-2)[..., :height, :width, :]
    for (row, column), channel in np.ndenumerate(tile):
        own = (..., slice(row, None, tile.shape[0]), slice(column, None, tile.shape[1]))
        cube[(*own, channel)] = values[own]
    return xr.DataArray(cube, frames.coords, (*frames.dims, "channel"), attrs=frames.attrs)


def in_whole_tiles(size: int, period: int) -> NDArray[np.intp]:
    """Indices that complete a last, partial tile from the one before it."""
    indices = np.arange(size + -size % period)
    return np.where(indices < size, indices, indices - period)
