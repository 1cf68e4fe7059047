"""Mosaic frames, in which each pixel sees one channel and a tile of channels repeats across the sensor.

A pixel reads `brightness * colour[its channel]`, where a colour's channels have a mean of 1. Most of a
scene's fine detail is in the brightness, which every pixel measures. The colour changes slowly, or where the
brightness does. `demosaic` finds the two in turn. What tells them apart is that an error of colour repeats
from tile to tile, and that real colours vary in few directions.

Arrays are (row, column, place in the tile) or (row, column, channel). The constants were chosen on scenes
that no benchmark scores.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import correlate1d

from prismless.arrays.types import Floats
from prismless.images.denoising import Image, denoise, local_mean
from prismless.images.frames import by_pixel, by_tile

Tile = NDArray[np.intp]

_ROUNDS = 3
# In the estimate of colour, a reading's variance grows by this share of its fine detail, in the first round
# and in later ones; and by the square of this share of its brightness.
_FIRST_ALIASING, _ALIASING, _TEXTURE = 1.0, 0.1, 0.025
# A tile's colour differs from the mean of so many tiles each way, by this share of the examples' variance.
_REGION, _COLOUR_CHANGE = 5, 0.3
# The shares of that variance that are shaped like the scene's colours, and that are alike in all channels.
_OF_SCENE, _OF_ANY = 0.8, 0.005
# The variance of a colour's mean, which takes up an error of the brightness.
_MEAN_VARIANCE = 0.01
# How many tiles far a reading counts towards a colour, and a colour towards a pixel.
_GATHER, _SPREAD = 0.9, 0.6
# Both count less where the log brightness differs, unless it is within so many deviations of the noise.
_EDGE_WEIGHT, _EDGE_FLOOR = 50.0, 6.0
# A wrong colour's pattern is sought so many pixels far, and counts from this relative variance.
_WINDOW, _LEAST_PATTERN = 0.7, 1e-4
# The variance of a pixel's colour: a least one, and a multiple of that among its neighbours.
_LEAST_COLOUR_ERROR, _COLOUR_ERROR = 3e-4, 3.0
# A pattern in the brightness below this contrast, or this share of the detail, is left for the next round to
# explain as colour. The last round keeps nearly all.
_CONTRAST, _OF_DETAIL, _LAST_CONTRAST = 0.05, 0.1, 0.0125
# The share of the fine detail's variance that passes for noise in the tiles' means, and stays as error.
_DETAIL_AS_NOISE, _UNRESOLVED = 0.05, 0.3
# The colours of neighbouring tiles are blends, so the error at an edge is this many times their variance.
_EDGE_ERROR = 5.0


@dataclass(frozen=True, eq=False)
class Palette:
    """The colours of a frame, which all its parts share.

    std: the noise in the dark, which is the unit of brightness.
    grey: (channel,) the mean colour. Colour is a ratio, so `pedestal` of it keeps black away from zero.
    usual, own: (channel, channel) the covariance of the examples' colours, and one more like the scene's.
    """

    tile: Tile
    std: float
    grey: Image
    pedestal: float
    usual: Floats
    own: Floats

    @classmethod
    def of(cls, patches: list[tuple[Image, Image]], tile: Tile, examples: Floats) -> "Palette":
        """From patches of readings, each with the variance of its noise.

        `examples` (sample, channel) are readings of typical spectra, which count by their size.
        """
        readings, variance = (_pooled(each) for each in zip(*patches, strict=True))
        std, sums = float(np.sqrt(np.quantile(variance[::7], 0.05))), _sums(tile)
        # All tiles well above the noise count alike, so that a lamp in view does not tint the rest.
        shares = (np.abs(readings) + std) / (np.abs(readings).mean(axis=1, keepdims=True) + 30 * std)
        grey = shares.mean(axis=0) @ sums / sums.sum(axis=0)
        sizes = np.abs(examples).mean(axis=1)
        usual = np.cov(examples.T / sizes, aweights=sizes**2, ddof=0) + 1e-6 * np.eye(len(grey))
        pedestal = std + max(-float(readings.mean(axis=-1).min()), 0)
        first = cls(tile, std, grey / grey.mean(), pedestal, usual, usual)
        found = [_first_guess(*first.scaled(*patch), first)[1:] for patch in patches]
        colours, precision = (_pooled(each) for each in zip(*found, strict=True))
        weights = np.minimum(precision.mean(axis=1), np.median(precision.mean(axis=1)))
        own = np.cov(colours.T, aweights=weights, ddof=0) + 1e-9 * usual
        own *= max(np.trace(usual) / np.trace(own), 1)
        return replace(first, own=(1 - _OF_SCENE) * usual + _OF_SCENE * own)

    def scaled(self, readings: Image, variance: Image) -> tuple[Image, Image]:
        return (readings + self.pedestal * self.grey[self.tile.ravel()]) / self.std, variance / self.std**2


def demosaic(readings: Image, variance: Image, palette: Palette) -> tuple[Image, Image]:
    """Every channel at every pixel, and the variance (y, x, 1) of its error, summed over the channels.

    `variance` is that of the readings' noise.
    """
    channel, shape, grey, std = palette.tile.ravel(), palette.tile.shape, palette.grey, palette.std
    means = _sums(palette.tile) / np.bincount(channel).astype(np.float32)
    readings, variance = palette.scaled(readings, variance)
    brightness, colours, _ = _first_guess(readings, variance, palette)
    own = grey[channel]
    for number in range(_ROUNDS):
        is_last = number == _ROUNDS - 1
        detail = _fine_detail(readings - own * brightness)
        if number:
            observed = _observed_colours(readings, variance + _ALIASING * detail, brightness, palette.tile)
            colours = _likeliest(*observed, local_mean(colours, _REGION), _COLOUR_CHANGE * palette.own, grey)
        weights, neighbours = _upsampling(brightness, shape), _neighbours(colours)
        candidates = neighbours[..., channel]
        weights *= _smoothness(readings, variance, candidates, shape)
        weights /= weights.sum(axis=2, keepdims=True)
        own, unsure = _mean_and_variance(weights, candidates)
        measured, gain = _measured_brightness(readings, variance, brightness, own, unsure, shape)
        pattern = (
            (_LAST_CONTRAST * measured) ** 2 if is_last else (_CONTRAST * measured) ** 2 + _OF_DETAIL * detail
        )
        pattern += unsure * (brightness / np.maximum(own, 0.2)) ** 2
        spread = variance * gain**2 + pattern + np.float32(1e-3)
        smooth, uncertain = denoise(by_pixel(measured, shape), by_pixel(spread, shape), halvings=0)
        brightness = np.maximum(by_tile(smooth[..., 0], shape), 0.3)

    # The tiles' means are a small cube with white noise, in which far larger areas can share their colour.
    weights *= brightness[:, :, None]
    fitted = (weights.mean(axis=-1)[:, :, None] @ neighbours)[:, :, 0]
    detail = np.maximum(detail - variance, 0).mean(axis=-1, keepdims=True)
    noise = (variance @ means**2).mean(axis=-1, keepdims=True) + _DETAIL_AS_NOISE * detail
    clean, left = denoise(fitted + (readings - own * brightness) @ means, noise)
    colours += (clean - fitted) / (brightness.mean(axis=-1, keepdims=True) + 1)
    at_edges = _EDGE_ERROR * len(grey) * unsure * brightness**2
    cube = weights.mT @ _neighbours(colours) * std - palette.pedestal * grey
    left = left + _UNRESOLVED * len(grey) * local_mean(detail, 3) + at_edges.mean(axis=-1, keepdims=True)
    left = np.broadcast_to(left, readings.shape)
    return by_pixel(cube, shape), (uncertain * np.sum(grey**2) + by_pixel(left, shape)) * std**2


def _first_guess(readings: Image, variance: Image, palette: Palette) -> tuple[Image, Image, Image]:
    """The brightness of a scene that is grey, and the colours and their precisions that follow from it."""
    grey, own = palette.grey, palette.grey[palette.tile.ravel()]
    brightness = np.maximum(_tile_mean(readings / own, palette.tile.shape), 0.5)
    variance = variance + _FIRST_ALIASING * _fine_detail(readings - own * brightness)
    observed, precision = _observed_colours(readings, variance, brightness, palette.tile)
    prior = np.broadcast_to(grey, observed.shape)
    return brightness, _likeliest(observed, precision, prior, palette.usual, grey), precision


def _fine_detail(residual: Image) -> Image:
    """The variance of what does not repeat from tile to tile. A step to one side only does not count."""
    padded = np.pad(residual, ((1, 1), (1, 1), (0, 0)), "reflect")
    down = (padded[:-2, 1:-1] - residual) * (padded[2:, 1:-1] - residual)
    across = (padded[1:-1, :-2] - residual) * (padded[1:-1, 2:] - residual)
    return np.maximum(np.abs(down), np.abs(across))


def _observed_colours(readings: Image, variance: Image, brightness: Image, tile: Tile) -> tuple[Image, Image]:
    """Weighted least squares of reading on brightness around each tile: the colours, and their precisions."""
    variance, sums, shape = variance + (_TEXTURE * brightness) ** 2, _sums(tile), tile.shape
    level = _log(brightness.mean(axis=-1, keepdims=True))[..., None]
    weights = _nearness(shape, _GATHER)[::-1] * _likeness(_neighbours(_log(brightness)) - level)
    precision, total = (
        np.einsum("yxnp,yxnp->yxp", weights, _neighbours(brightness * each / variance)) @ sums
        + np.float32(1e-9)
        for each in (brightness, readings)
    )
    return total / precision, precision


def _likeliest(observed: Image, precision: Image, prior: Image, covariance: Floats, grey: Image) -> Image:
    """The posterior mean of each tile's colour, for a Gaussian prior."""
    channels = len(grey)
    covariance = covariance + _OF_ANY * np.trace(covariance) / channels * np.eye(channels)
    inverse = np.linalg.inv(covariance + _MEAN_VARIANCE * np.outer(grey, grey))
    colours = np.empty_like(observed)
    for row, weights in enumerate(precision):  # row by row, since each tile has a matrix of its own
        systems = np.tile(inverse, (len(weights), 1, 1))
        systems.reshape(len(weights), -1)[:, :: channels + 1] += weights
        weighted = weights * (observed[row] - prior[row])
        colours[row] = prior[row] + np.linalg.solve(systems, weighted[..., None])[..., 0]
    return colours / np.maximum(colours.mean(axis=-1, keepdims=True), 0.3)


def _upsampling(brightness: Image, shape: tuple[int, ...]) -> Image:
    """(row, column, neighbour, place): joint bilateral upsampling (Kopf et al., 2007) from 3 x 3 tiles."""
    levels = _neighbours(_log(brightness.mean(axis=-1, keepdims=True)))
    return _nearness(shape, _SPREAD) * _likeness(_log(brightness)[:, :, None] - levels)


def _smoothness(readings: Image, variance: Image, candidates: Image, shape: tuple[int, ...]) -> Image:
    """How well each neighbour's colour explains the readings near a pixel: a wrong one leaves a pattern."""
    places = np.indices(shape).reshape(2, -1, 1)
    window = np.exp(-np.sum((places - places.mT) ** 2, axis=0) / (2 * _WINDOW**2)).astype(np.float32)
    window /= window.sum(axis=0)
    lit = np.maximum(readings, 0) + _EDGE_FLOOR
    implied = np.log(lit[:, :, None] / np.maximum(candidates, 0.01)).reshape(-1, len(window))
    implied -= implied[:, :1].copy()
    pattern = (implied**2 @ window - (implied @ window) ** 2).reshape(candidates.shape)
    pattern = np.abs(pattern) + ((variance / lit**2) @ window + _LEAST_PATTERN)[:, :, None]
    return (pattern.min(axis=2, keepdims=True) / pattern) ** 2


def _mean_and_variance(weights: Image, values: Image) -> tuple[Image, Image]:
    mean = np.einsum("yxnp,yxnp->yxp", weights, values)
    return mean, np.maximum(np.einsum("yxnp,yxnp,yxnp->yxp", weights, values, values) - mean**2, 0)


def _measured_brightness(
    readings: Image, variance: Image, brightness: Image, own: Image, unsure: Image, shape: tuple[int, ...]
) -> tuple[Image, Image]:
    """Each pixel's brightness, and how strongly that follows its reading.

    A pixel whose `own` channel holds little of the light says little, and follows its neighbours instead.
    """

    def around(values: Image) -> Image:
        return by_tile(local_mean(by_pixel(values, shape).astype(float), 3)[..., 0], shape).astype(np.float32)

    own = np.maximum(own, 0.01)
    precision = own**2 / (variance + brightness**2 * (_LEAST_COLOUR_ERROR + _COLOUR_ERROR * unsure))
    alone, total = readings / own, np.maximum(around(precision), np.float32(1e-15))
    expected = around(precision * alone) / total
    scatter = (
        2 * np.abs(around(precision * (alone - expected) ** 2)) / total + 1e-3 * expected**2 + 4 * variance
    )
    trust = 1 - 1 / (1 + scatter * precision)
    return expected + trust * (alone - expected), trust / own


def _sums(tile: Tile) -> Image:
    """(place, channel): adds up the places of each channel."""
    return np.eye(tile.max() + 1, dtype=np.float32)[tile.ravel()]


def _pooled(images: tuple[Image, ...]) -> Image:
    return np.concatenate([each.reshape(-1, each.shape[-1]) for each in images])


def _neighbours(values: Image) -> Image:
    """(row, column, 9, last): the values of the 3 x 3 tiles around each."""
    windows = sliding_window_view(np.pad(values, ((1, 1), (1, 1), (0, 0)), "edge"), (3, 3), (0, 1))
    return windows.transpose(0, 1, 3, 4, 2).reshape(*values.shape[:2], 9, -1)


def _nearness(shape: tuple[int, ...], reach: float) -> Image:
    """(9, place): a Gaussian of the distance, in tiles, from each place to the middles of 3 x 3 tiles."""
    places = (np.indices(shape).reshape(2, 1, -1) + 0.5) / np.reshape(shape, (2, 1, 1)) - 0.5
    distance = np.linalg.norm(places - (np.indices((3, 3)).reshape(2, 9, 1) - 1), axis=0)
    return np.exp(-((distance / reach) ** 2) / 2).astype(np.float32)


def _log(brightness: Image) -> Image:
    return np.log(brightness + _EDGE_FLOOR)


def _likeness(difference: Image) -> Image:
    return 1 / (1 + _EDGE_WEIGHT * difference**2) ** 2


def _tile_mean(values: Image, shape: tuple[int, ...]) -> Image:
    """The mean over one tile's area around each pixel, in which every channel has its usual share."""
    frame = by_pixel(np.pad(values, ((1, 1), (1, 1), (0, 0)), "edge"), shape)[..., 0]
    for axis, size in enumerate(shape):
        weights = np.ones(size) if size % 2 else np.convolve(np.ones(size), [0.5, 0.5])
        frame = correlate1d(frame, weights / size, axis)
    return by_tile(frame, shape)[1:-1, 1:-1]
