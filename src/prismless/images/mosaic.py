"""Mosaic frames, in which each pixel sees one channel and a tile of channels repeats across the sensor.

A pixel reads `brightness * colour[its channel]`. Most of a scene's fine detail is in the brightness, which
every pixel measures. The colour has a value for each channel, and changes slowly or where the brightness
does. `demosaic` finds the two in turn.

The constants were chosen on scenes that no benchmark scores.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import correlate1d

from prismless.images.denoising import Image, denoise, local_mean

Tile = NDArray[np.intp]

# For each round: how much of the brightness's fine detail passes for colour, as a share of its variance; and
# the contrast below which a pattern in the brightness is left for the next round to explain as colour.
_ROUNDS = ((1.2, 0.05), (0.8, 0.05), (0.8, 0.005))
# A channel that holds less than about the square root of this share of the light says little of brightness.
_DIM_CHANNEL = 0.02
# A tile's colour reaches this many tiles far, and less to pixels whose log brightness is unlike its own.
_REACH, _EDGE_WEIGHT = 0.8, 8.0
# Differences in brightness below so many standard deviations of the noise are no edges.
_EDGE_FLOOR = 6.0
# The variance of the result that is not the noise's, as a share of that of the fine detail.
_UNRESOLVED = 0.1


def by_tile(frame: Any, shape: tuple[int, ...]) -> Any:
    """(..., row, column, place in the tile) for a frame (..., y, x) of whole tiles."""
    *leading, height, width = frame.shape
    tiles = frame.reshape(*leading, height // shape[0], shape[0], width // shape[1], shape[1])
    return tiles.swapaxes(-3, -2).reshape(*leading, height // shape[0], width // shape[1], -1)


def by_pixel(tiles: Image, shape: tuple[int, ...]) -> Image:
    """(y, x, channel) for `tiles` (row, column, place in the tile[, channel])."""
    rows, columns = tiles.shape[:2]
    return (
        tiles.reshape(rows, columns, *shape, -1)
        .swapaxes(1, 2)
        .reshape(rows * shape[0], columns * shape[1], -1)
    )


def demosaic(readings: Image, variance: Image, tile: Tile) -> tuple[Image, Image]:
    """Every channel at every pixel, and the variance (y, x, 1) of its error, summed over the channels.

    `readings` and the `variance` of their noise are (row, column, place in the tile).
    """
    channel = tile.ravel()
    to_channels = (np.eye(channel.max() + 1)[channel] / np.bincount(channel)).astype(np.float32)
    means = readings @ to_channels
    grey = np.abs(means).mean(axis=(0, 1)) + np.sqrt(variance.mean())
    grey /= grey.mean()
    # Colour is a ratio, so a little grey is added to keep black away from zero.
    std = np.sqrt(np.quantile(variance[::4, ::4], 0.05))
    pedestal = np.float32(std + max(-means.mean(axis=-1).min(), 0))
    readings = readings + pedestal * grey[channel]
    tile_noise = (variance @ to_channels**2).mean(axis=-1, keepdims=True)

    brightness = _tile_mean(readings / grey[channel], tile.shape)
    colours, own = brightness.mean(axis=-1, keepdims=True) * grey, np.tile(grey[channel], (1, 1, 1))
    colours = colours + (readings - own * brightness) @ to_channels
    shares = _spread(local_mean(colours, 3), brightness, std, tile)
    detail = (_measured(readings, shares.own(), brightness)[0] - brightness) ** 2
    for aliasing, contrast in _ROUNDS:
        aliased = detail.mean(axis=-1, keepdims=True)
        clean, left = denoise(colours, tile_noise + aliasing * aliased)
        shares = _spread(clean, brightness, std, tile)
        own = shares.own()
        measured, gain = _measured(readings, own, brightness)
        detail = (
            measured - by_tile(local_mean(by_pixel(brightness, tile.shape), 3)[..., 0], tile.shape)
        ) ** 2
        spread = variance * gain**2 + (contrast * measured) ** 2 + np.float32(1e-3) * tile_noise
        smooth, uncertain = denoise(by_pixel(measured, tile.shape), by_pixel(spread, tile.shape), halvings=0)
        brightness = by_tile(smooth[..., 0], tile.shape)
        colours = shares.tile_means(brightness) + (readings - own * brightness) @ to_channels
    unresolved = np.maximum(local_mean(aliased - tile_noise, 3), 0) * _UNRESOLVED * len(grey) + left
    error = uncertain * np.sum(grey**2) + by_pixel(np.broadcast_to(unresolved, readings.shape), tile.shape)
    return by_pixel(shares.cube(brightness) - pedestal * grey, tile.shape), error


class _Colours:
    """Each pixel's colour, at a brightness of 1, as a weighted sum of the colours of 3 x 3 tiles."""

    def __init__(self, weights: Image, neighbours: Image, channel: Tile) -> None:
        self.weights, self.neighbours, self.channel = weights, neighbours, channel

    def own(self) -> Image:
        """The share of each pixel's own channel."""
        return np.einsum("yxnp,yxnp->yxp", self.weights, self.neighbours[..., self.channel])

    def tile_means(self, brightness: Image) -> Image:
        return ((self.weights @ brightness[..., None]).mT @ self.neighbours)[:, :, 0] / len(self.channel)

    def cube(self, brightness: Image) -> Image:
        return (self.weights * brightness[:, :, None]).mT @ self.neighbours


def _spread(colours: Image, brightness: Image, std: float, tile: Tile) -> _Colours:
    """Joint bilateral upsampling (Kopf et al., 2007) of the tiles' colours, guided by the brightness."""
    rows, columns, channels = colours.shape
    windows = sliding_window_view(np.pad(colours, ((1, 1), (1, 1), (0, 0)), "edge"), (3, 3), (0, 1))
    neighbours = windows.transpose(0, 1, 3, 4, 2).reshape(rows, columns, 9, channels)
    # Where denoising has overshot towards black, the largest channel still bounds the colour.
    levels = np.maximum(neighbours @ np.full((channels, 1), 1 / channels, np.float32), np.float32(std))
    places = (np.indices(tile.shape).reshape(2, 1, -1) + 0.5) / np.reshape(tile.shape, (2, 1, 1)) - 0.5
    distance = np.linalg.norm(places - (np.indices((3, 3)).reshape(2, 9, 1) - 1), axis=0)
    floor = np.float32(_EDGE_FLOOR * std)
    unlike = np.log(np.maximum(brightness, 0) + floor)[:, :, None] - np.log(levels + floor)
    weights = np.exp(-((distance / _REACH) ** 2) / 2).astype(np.float32) / (1 + _EDGE_WEIGHT * unlike**2) ** 2
    return _Colours(weights / (levels.mT @ weights), neighbours, tile.ravel())


def _measured(readings: Image, own: Image, brightness: Image) -> tuple[Image, Image]:
    """The brightness that each pixel's reading implies, and how strongly it follows that reading."""
    gain = own / (own**2 + _DIM_CHANNEL)
    return brightness + gain * (readings - own * brightness), gain


def _tile_mean(values: Image, shape: tuple[int, ...]) -> Image:
    """The mean over one tile's area around each pixel, in which every channel has its usual share."""
    frame = by_pixel(np.pad(values, ((1, 1), (1, 1), (0, 0)), "edge"), shape)[..., 0]
    for axis, size in enumerate(shape):
        weights = np.ones(size) if size % 2 else np.convolve(np.ones(size), [0.5, 0.5])
        frame = correlate1d(frame, weights / size, axis)
    return by_tile(frame, shape)[1:-1, 1:-1]
