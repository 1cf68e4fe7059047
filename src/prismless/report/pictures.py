"""An image of spectra as a picture: in sRGB, or in false colour outside the visible range."""

import numpy as np

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.types import Floats

# The CIE 1931 observer as sums of lobes (height, centre, width below, width above), in nm: Wyman, Sloan and
# Shirley, "Simple analytic approximations to the CIE XYZ color matching functions" (2013).
_LOBES = (
    ((1.056, 599.8, 37.9, 31.0), (0.362, 442.0, 16.0, 26.7), (-0.065, 501.1, 20.4, 26.2)),
    ((0.821, 568.8, 46.9, 40.5), (0.286, 530.9, 16.3, 31.1)),
    ((1.217, 437.0, 11.8, 36.0), (0.681, 459.0, 26.0, 13.8)),
)
# IEC 61966-2-1.
_XYZ_TO_RGB = np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]])
# Bands must reach this far to give all three primaries.
_VISIBLE_NM = (460, 630)
_WHITE_PERCENTILE = 99


def is_visible(axis: SpectralAxis) -> bool:
    nm = axis.nm
    inside = np.count_nonzero((nm > _VISIBLE_NM[0]) & (nm < _VISIBLE_NM[1]))
    return bool(nm.min() <= _VISIBLE_NM[0] and nm.max() >= _VISIBLE_NM[1] and inside >= 3)


def observer(nm: Floats) -> Floats:
    """(band, 3): the colour matching functions."""

    def lobe(height: float, centre: float, below: float, above: float) -> Floats:
        return height * np.exp(-(((nm - centre) / np.where(nm < centre, below, above)) ** 2) / 2)

    return np.column_stack([sum(lobe(*each) for each in lobes) for lobes in _LOBES])


def primaries(axis: SpectralAxis) -> Floats:
    """(band, 3): weights for red, green and blue, for which a flat spectrum is white.

    Outside the visible range they are the thirds of the bands, with red for the longest waves.
    """
    if is_visible(axis):
        weights = np.abs(np.gradient(axis.nm))[:, None] * observer(axis.nm) @ _XYZ_TO_RGB.T
    else:
        weights, longest_first = np.zeros((len(axis), 3)), np.argsort(-axis.nm).repeat(3)
        for column, bands in enumerate(np.split(longest_first, 3)):
            weights[bands, column] = 1
    return weights / weights.sum(axis=0)


def displayed(linear: Floats, axis: SpectralAxis) -> Floats:
    """Values (y, x, 3) of `primaries` as colours from 0 to 1, and an opacity that is 0 where they are NaN."""
    known = np.isfinite(linear).all(axis=-1)
    values = linear[known] if known.any() else np.zeros((1, 3))
    if is_visible(axis):
        scaled = np.clip(linear / (np.percentile(values.max(axis=-1), _WHITE_PERCENTILE) or 1), 0, 1)
        colours = np.where(scaled < 0.0031308, 12.92 * scaled, 1.055 * scaled ** (1 / 2.4) - 0.055)
    else:
        low, high = np.percentile(values, [100 - _WHITE_PERCENTILE, _WHITE_PERCENTILE], axis=0)
        colours = np.clip((linear - low) / np.where(high > low, high - low, 1), 0, 1)
    return np.dstack([np.nan_to_num(colours), known])


def picture(spectra: Floats, axis: SpectralAxis) -> Floats:
    """(y, x, 4) for Matplotlib's `imshow`, from `spectra` (y, x, band)."""
    return displayed(spectra @ primaries(axis), axis)
