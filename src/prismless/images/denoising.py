"""Denoising an image of many channels, in small blocks and on every scale.

Within a block of 8 x 8 pixels a scene has few materials and little detail. So its signal gathers in a few
coefficients once the block is turned to its own principal components along the channels, and cosine
transformed along the rows and columns, while white noise stays spread over all of them. Hard thresholding is
followed by a Wiener filter that takes its variances from that result, as in Dabov et al.,
"Image denoising by sparse 3-D transform-domain collaborative filtering" (2007). Noise that is smoother than
a block is removed from copies of half, a quarter, ... the size.

The constants were chosen on scenes that no benchmark scores.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.fft import dct
from scipy.ndimage import distance_transform_edt, uniform_filter

from prismless.arrays.types import Flags

Image = NDArray[Any]  # (y, x, channel), in single precision

BLOCK = 8
_STEP = BLOCK // 2
HALVINGS = 4
# More components than this are denoised in groups, since a block's eigenvectors cost their number cubed.
_GROUP = 16
# A coefficient is kept if its square, in noise variances, exceeds _THRESHOLD - _RARITY log(variance), where
# the variance is that of the signal in such coefficients. So a component that is mostly noise needs more.
_THRESHOLD, _RARITY, _LEAST_VARIANCE = 7.8, 3.0, 0.003
# Above this, a coefficient says no more about how common signal is.
_CLEARLY_SIGNAL = 25.0
# The Wiener filter assumes this much noise, because the pass before it has let some through.
_CAUTION = 2.0
# Shading varies along a block's mean colour, so that counts as so much detail: a share of it, up to a limit.
_SHADING, _MOST_SHADING = 0.1, 30.0
# A residual is put back where it is this many standard deviations above what noise would leave.
_STANDS_OUT = 5.0
_SWEEPS = 4
# So many patterns of colour are sought in the weak components, with this share of their variance.
_PATTERNS, _FAINT_SHARE = 3, 3e-3

_COSINES = np.kron(*[dct(np.eye(BLOCK), norm="ortho", axis=0)] * 2).astype(np.float32)
_TAPER = np.kron(*[np.sin(np.pi * (np.arange(BLOCK) + 0.5) / BLOCK)] * 2)[:, None].astype(np.float32)


def _pooling() -> Image:
    """Averages each frequency with those beside it, but not with the block's mean."""
    beside = np.eye(BLOCK) + (np.eye(BLOCK, k=1) + np.eye(BLOCK, k=-1)) / 2
    weights = np.kron(beside, beside)
    weights[:, 0] = 0
    return (0.2 * np.eye(BLOCK**2) + 0.8 * weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


_POOLING = _pooling()


def denoise(image: Image, variance: Image, halvings: int = HALVINGS) -> tuple[Image, Image]:
    """The image without its noise, and the variance (y, x, 1) that is left, summed over the channels.

    `variance` (y, x, 1) is that of the noise, which is white across the channels and the pixels.
    """
    height, width, channels = image.shape
    if min(height, width) < BLOCK:
        return image, channels * variance
    if height % _STEP or width % _STEP:
        padding = ((0, -height % _STEP), (0, -width % _STEP), (0, 0))
        image, variance = (np.pad(each, padding, "symmetric") for each in (image, variance))
        clean, left = denoise(image, variance, halvings)
        return clean[:height, :width], left[:height, :width]
    coarse, left = None, np.zeros_like(variance)
    if halvings and min(height, width) >= 2 * BLOCK:
        coarse, coarse_left = denoise(_halved(image), _halved(variance) / 4, halvings - 1)
        left += _doubled(coarse_left) / 2
    clean = np.zeros_like(image)
    for basis in _component_groups(image, variance, keep_all=coarse is None):
        part, part_left = _filtered(image @ basis, variance, None if coarse is None else coarse @ basis)
        clean += part @ basis.T
        left += part_left
    return _agreeing_with(coarse, clean), left


def with_small_objects(clean: Image, image: Image, variance: Image) -> Image:
    """`clean`, with what denoising took from a pixel, or from 3 x 3 of them, that noise cannot explain."""
    channels = image.shape[-1]
    # Wilson and Hilferty's approximation to the quantile of chi-squared.
    limit = channels * (1 - 2 / (9 * channels) + _STANDS_OUT * (2 / (9 * channels)) ** 0.5) ** 3
    for size in (3, 1):
        residual = image - clean
        local, noise = local_mean(residual, size), local_mean(variance, size) / size**2
        found = np.einsum("yxc,yxc->yx", local, local)[..., None] > limit * noise
        clean = np.where(local_mean(found.astype(np.float32), size) > 0.5 / size**2, image, clean)
    return clean


def filled(image: Image, missing: Flags) -> Image:
    """The image with a guess for each `missing` value: from its neighbours and its pixel's other channels."""
    if not missing.any():
        return image
    image, lacking = np.where(missing, np.float32(0), image), np.flatnonzero(missing.any(axis=(0, 1)))
    for channel in lacking:
        if not missing[..., channel].all():
            nearest = distance_transform_edt(missing[..., channel], None, False, return_indices=True)
            image[..., channel] = image[..., channel][tuple(nearest)]
    if (absent := missing.all(axis=(0, 1))).any() and not absent.all():
        image[..., absent] = image[..., ~absent].mean(axis=-1, keepdims=True)
    smooth = local_mean(image, 3)
    detail = np.where(missing, np.float32(0), image - smooth)
    whole = detail[~missing.any(axis=-1)].astype(float)
    if len(whole) > 2 * image.shape[-1] and whole.any():
        # Gauss-Seidel steps towards the mean of the missing detail, given the rest, if it is Gaussian.
        moment = whole.T @ whole
        precision = np.linalg.inv(moment + 1e-6 * np.trace(moment) * np.eye(len(moment)))
        for channel in np.tile(lacking, _SWEEPS):
            where = missing[..., channel]
            detail[where, channel] -= detail[where] @ precision[channel] / precision[channel, channel]
    return np.where(missing, smooth + detail, image)


def local_mean(image: Image, size: int) -> Image:
    return uniform_filter(image, (size, size, 1), mode="nearest") if size > 1 else image


def _component_groups(image: Image, variance: Image, keep_all: bool) -> list[Image]:
    """The image's principal components, strongest first, without the groups that hold nothing but noise."""
    rows = (image / np.sqrt(variance)).reshape(-1, image.shape[-1]).astype(float)
    strengths, basis = np.linalg.eigh(rows.T @ rows / len(rows))
    # Marchenko and Pastur's bound on the eigenvalues of noise, with room for an error in its level.
    count = np.sum(strengths > 1.1 * (1 + (len(basis) / len(rows)) ** 0.5) ** 2)
    basis = basis[:, ::-1].astype(np.float32)
    starts = range(0, len(basis) if keep_all else max(count, 1), _GROUP)
    return [np.ascontiguousarray(basis[:, start : start + _GROUP]) for start in starts]


def _filtered(image: Image, variance: Image, coarse: Image | None) -> tuple[Image, Image]:
    std = np.sqrt(_blocks(variance).mean(axis=2, keepdims=True))
    noisy = _COSINES @ _blocks(image) / std
    means = noisy[:, :, 0] if coarse is None else _block_means(coarse) * BLOCK / std[:, :, 0]

    def merged(shrunk: Image, gain: Image) -> tuple[Image, Image]:
        shrunk[:, :, 0], gain[:, :, 0] = means, 0
        left = std**2 * (gain.sum(axis=(2, 3), keepdims=True) + 1) / BLOCK**2
        # Where blocks overlap, the one with less noise left counts more.
        weights = _TAPER / left
        total = _overlapped(weights)
        return _overlapped(_COSINES.T @ shrunk * (std * weights)) / total, _overlapped(weights * left) / total

    energy = noisy**2
    usual = _POOLING @ np.minimum(energy, _CLEARLY_SIGNAL).mean(axis=(0, 1)) - 1
    gain = (energy > _THRESHOLD - _RARITY * np.log(np.maximum(usual, _LEAST_VARIANCE))).astype(np.float32)
    clean, left = merged(noisy * gain, gain)
    # A second Wiener pass sharpens the principal components, of which a single channel has none.
    for _ in range(2 if image.shape[-1] > 1 else 1):
        pilot = _COSINES @ _blocks(_agreeing_with(coarse, clean)) / std
        clean, left = merged(*_wiener(noisy, pilot))
    return clean, left


def _wiener(noisy: Image, pilot: Image) -> tuple[Image, Image]:
    """The blocks' coefficients, shrunk along the principal components of the `pilot`'s; and the gains."""
    size = np.linalg.norm(pilot[:, :, :1], axis=-1, keepdims=True)
    pilot[:, :, :1] *= _MOST_SHADING / np.maximum(size, _MOST_SHADING / _SHADING)
    basis = np.linalg.eigh(pilot.mT @ pilot)[1] if noisy.shape[-1] > 1 else np.ones((1, 1), np.float32)
    energy = _POOLING @ (pilot @ basis) ** 2
    gain = energy / (energy + _CAUTION)
    local = noisy @ basis * gain
    shrunk = local @ basis.mT
    if noisy.shape[-1] > 1:
        shrunk += _faint_colour(local, pilot[:, :, :1] @ basis, noisy - shrunk)
    return shrunk, gain


def _faint_colour(local: Image, means: Image, residual: Image) -> Image:
    """What the `residual` of each block holds of the strongest patterns of colour in its `local` components.

    A spot of another material is in every component. In a weak one it is too faint for any single cosine to
    show it, but a fit of its whole pattern does. Shading, along the block's `means`, implies no such parts.
    """
    local, shading = local[..., -_PATTERNS - 1 :], means[..., -_PATTERNS - 1 :]
    shading = shading / (np.linalg.norm(shading, axis=-1, keepdims=True) + np.float32(1e-9))
    colour = local - (local @ shading.mT) * shading
    colour[:, :, 0] = 0
    # The posterior mean, if the residual is noise plus these patterns times factors of variance _FAINT_SHARE.
    gram = (colour.mT @ colour).astype(float)
    ridge = 1 / _FAINT_SHARE + 1e-5 * np.trace(gram, axis1=-2, axis2=-1)[..., None, None]
    inverse = np.linalg.inv(gram + ridge * np.eye(colour.shape[-1])).astype(np.float32)
    return colour @ (inverse @ (colour.mT @ residual))


def _blocks(image: Image) -> Image:
    """(row, column, pixel, channel) for the blocks that overlap by half."""
    windows = sliding_window_view(image, (BLOCK, BLOCK), (0, 1))[::_STEP, ::_STEP]
    return windows.transpose(0, 1, 3, 4, 2).reshape(*windows.shape[:2], BLOCK**2, -1)


def _block_means(coarse: Image) -> Image:
    quarters = _halved(coarse)
    return (quarters[:-1, :-1] + quarters[1:, :-1] + quarters[:-1, 1:] + quarters[1:, 1:]) / 4


def _overlapped(blocks: Image) -> Image:
    """The sum of the blocks, each in its place."""
    rows, columns, _, channels = blocks.shape
    quarters = blocks.reshape(rows, columns, 2, _STEP, 2, _STEP * channels).transpose(2, 4, 0, 3, 1, 5)
    image = np.zeros((rows + 1, _STEP, columns + 1, _STEP * channels), np.float32)
    for down, across in np.ndindex(2, 2):
        image[down : down + rows, :, across : across + columns] += quarters[down, across]
    return image.reshape((rows + 1) * _STEP, -1, channels)


def _agreeing_with(coarse: Image | None, image: Image) -> Image:
    """The image, with the low frequencies of its denoised copy of half the size."""
    return image if coarse is None else image + _doubled(coarse - _halved(image))


def _halved(image: Image) -> Image:
    rows = image[::2] + image[1::2]
    return (rows[:, ::2] + rows[:, 1::2]) / 4


def _doubled(image: Image) -> Image:
    """Bilinear interpolation."""
    for _ in range(2):
        near, far = 0.75 * image, 0.25 * np.concatenate([image[:1], image, image[-1:]])
        image = np.stack([near + far[:-2], near + far[2:]], axis=1).reshape(-1, *image.shape[1:])
        image = image.swapaxes(0, 1)
    return image
