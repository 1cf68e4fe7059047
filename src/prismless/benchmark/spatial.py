"""The usual ways to use an image's neighbouring pixels, as the baselines of the imaging benchmark.

Each takes readings (y, x, channel), in which a mosaic has NaN for the channels that a pixel lacks, and a
strength. It returns every channel at every pixel.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import correlate1d, gaussian_filter, uniform_filter

from prismless.arrays.types import Floats

Tile = NDArray[np.intp] | None
# Non-local means compares patches of this side, up to so many pixels away, in so many principal components.
_PATCH, _SEARCH, _COMPONENTS = 5, 6, 4


def gaussian(image: Floats, tile: Tile, width: float) -> Floats:
    """Smoothing over `width` pixels. Each channel of a mosaic is averaged over the pixels that have it."""
    known = np.isfinite(image).astype(float)
    total, weight = (
        gaussian_filter(each, (width, width, 0), truncate=6) for each in (np.nan_to_num(image), known)
    )
    return total / np.maximum(weight, 1e-300)


def non_local_means(image: Floats, tile: Tile, strength: float) -> Floats:
    """Buades, Coll and Morel (2005), with distances in the leading principal components (Tasdizen, 2009).

    `strength` is in units of the noise, which the weaker components show.
    """
    rows = image.reshape(-1, image.shape[-1])
    variances, basis = np.linalg.eigh(np.cov(rows.T))
    noise, guide = max(np.median(variances), 1e-12 * variances[-1]), image @ basis[:, -_COMPONENTS:]
    (height, width), padding = image.shape[:2], ((_SEARCH, _SEARCH), (_SEARCH, _SEARCH), (0, 0))
    wide_image, wide_guide = np.pad(image, padding, "reflect"), np.pad(guide, padding, "reflect")
    total, weights = np.zeros_like(image), np.zeros((height, width, 1))
    for down, across in np.ndindex(2 * _SEARCH + 1, 2 * _SEARCH + 1):
        other = np.s_[down : down + height, across : across + width]
        distance = uniform_filter(np.mean((guide - wide_guide[other]) ** 2, axis=-1), _PATCH) / noise
        weight = np.exp(-np.maximum(distance - 2, 0) / strength**2)[..., None]
        total += weight * wide_image[other]
        weights += weight
    return total / weights


def bilinear(image: Floats, tile: Tile, width: float = 0.0) -> Floats:
    """Weighted bilinear interpolation of each channel (Brauers and Aach, 2006), then smoothing by `width`."""
    assert tile is not None
    total, weight = np.nan_to_num(image), np.isfinite(image).astype(float)
    for axis, size in enumerate(tile.shape):
        hat = size - np.abs(np.arange(1.0 - size, size))
        total, weight = (correlate1d(each, hat, axis, mode="constant") for each in (total, weight))
    return gaussian_filter(total / weight, (width, width, 0))


def ppid(image: Floats, tile: Tile, width: float = 0.0) -> Floats:
    """Pseudo-panchromatic image difference, after Mihoubi et al. (2017), then smoothing by `width`.

    The mean of all channels is estimated at each pixel, and each channel's difference from it is
    interpolated. Both prefer the directions in which the frame changes least.
    """
    assert tile is not None
    scale = np.nanmean(np.abs(image), axis=(0, 1))
    frame, (tall, wide) = np.nansum(image / scale, axis=-1), tile.shape
    mean = frame
    for axis, size in enumerate(tile.shape):
        weights = np.ones(size) if size % 2 else np.convolve(np.ones(size), [0.5, 0.5])
        mean = correlate1d(mean, weights / size, axis, mode="mirror")
    likeness = {(0, 0): np.ones(frame.shape)}
    for down, across in {(row - 1, column - 1) for row, column in np.ndindex(3, 3)} - {(0, 0)}:
        other = _shifted(frame, down * tall, across * wide)
        change = uniform_filter(np.nan_to_num(np.abs(frame - other)), 3)
        likeness[down, across] = 1 / (np.abs(change) + 0.01)
    total, weight = np.zeros(frame.shape), np.zeros(frame.shape)
    for (down, across), like in sorted(likeness.items()):
        other = _shifted(mean - frame, down * tall, across * wide) if down or across else np.nan * frame
        total, weight = total + np.nan_to_num(like * other), weight + like * np.isfinite(other)
    panchromatic = (frame + total / weight)[..., None]

    differences, total, weight = image / scale - panchromatic, np.zeros(image.shape), np.zeros(image.shape)
    for down in range(1 - tall, tall):
        for across in range(1 - wide, wide):
            other = _shifted(differences, down, across)
            like = (
                (tall - abs(down))
                * (wide - abs(across))
                * likeness[np.sign(down), np.sign(across)][..., None]
            )
            total += np.nan_to_num(like * other)
            weight += like * np.isfinite(other)
    return gaussian_filter((panchromatic + total / weight) * scale, (width, width, 0))


def _shifted(values: Floats, down: int, across: int) -> Floats:
    """The values that lie so far from each pixel, or NaN beyond the edge."""
    padding = [(abs(down),) * 2, (abs(across),) * 2] + [(0, 0)] * (values.ndim - 2)
    padded = np.pad(values, padding, constant_values=np.nan)
    return padded[abs(down) + down :][: len(values), abs(across) + across :][:, : values.shape[1]]


@dataclass(frozen=True)
class Baseline:
    """A way, with the strengths that tuning chooses among, and whether it serves cubes and mosaics."""

    run: Callable[[Floats, Tile, float], Floats]
    strengths: tuple[float, ...]
    on_cubes: bool = True
    on_mosaics: bool = True


BASELINES = {
    "gaussian": Baseline(gaussian, (0.3, 0.5, 0.7, 1.0, 1.4, 2.0, 2.8)),
    "nlm": Baseline(non_local_means, (0.5, 1.0, 1.5, 2.5, 4.0, 7.0), on_mosaics=False),
    "bilinear": Baseline(bilinear, (0.0, 0.7, 1.4, 2.8), on_cubes=False),
    "ppid": Baseline(ppid, (0.0, 0.5, 0.8, 1.2, 2.0), on_cubes=False),
}
