"""The prior of `gp`: a spectrum is a sum of atoms, each with its own Gaussian weight.

The atoms are example spectra, and bumps of every width at every place for what the examples lack.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.profiles import FWHM_PER_SIGMA, gaussian
from prismless.arrays.types import Floats
from prismless.methods.atoms import gaussians

_NARROWEST = 0.9
_SPACING = 1.3
_FINEST_SPACING = 1.5
_WINDOWS = 28
# Detail varies by decades between spectra; a plain mean would describe only the roughest.
_POWER_MEAN = 0.4


@dataclass(frozen=True, eq=False)
class Bumps:
    """Gaussians (atom, band), with the index of each one's width, and its centre in band spacings."""

    shapes: Floats
    scale: NDArray[np.intp]
    centre: Floats
    widths: Floats

    @classmethod
    def on(cls, axis: SpectralAxis) -> "Bumps":
        bands = len(axis)
        widths = _NARROWEST * 2.0 ** np.arange(max(np.log2(bands / _NARROWEST), 1))
        rows = []
        for width in widths:
            count = int((bands - 1 + 2 * width) / max(_SPACING * width, _FINEST_SPACING)) + 2
            rows.append(np.linspace(-width, bands - 1 + width, count))
        scale = np.repeat(np.arange(len(widths)), [len(row) for row in rows])
        centre = np.concatenate(rows)
        shapes = gaussians(axis, centre, FWHM_PER_SIGMA * widths[scale])
        return cls(np.ascontiguousarray(shapes.T), scale, centre, widths)

    def windows(self) -> Floats:
        """(atom, window): how much each narrow bump belongs to each stretch of the axis."""
        bands = self.shapes.shape[1]
        places, step = np.linspace(0, bands - 1, _WINDOWS, retstep=True)
        closeness = gaussian((self.centre[:, None] - places) / step / FWHM_PER_SIGMA, reach=6) + 1e-44
        narrow = self.widths[self.scale] < 1.5 * step
        return closeness / closeness.sum(axis=1, keepdims=True) * narrow[:, None]

    def variances(self, spectra: Floats) -> Floats:
        """Variances that give the bumps of each width the detail that typical `spectra` have at it."""
        from scipy.ndimage import gaussian_filter1d

        bands = spectra.shape[1]
        variances = np.empty(len(self.shapes))
        rest = spectra
        for index, width in enumerate(self.widths):
            smooth = np.zeros_like(rest)
            if index < len(self.widths) - 1:
                # Smoothing what one pass leaves keeps the curvature of broad features out of the detail.
                blur = gaussian_filter1d(np.eye(bands), 1.2 * width, mode="nearest")
                smooth = rest @ (2 * blur - blur @ blur)
            detail, rest = np.square(rest - smooth) + 1e-12 * np.mean(spectra**2), smooth
            level = detail.mean(axis=1, keepdims=True)
            shapes = self.shapes[self.scale == index] ** 2
            profile = shapes @ (detail / level).mean(axis=0) / shapes.sum(axis=1)
            typical = np.mean(level**_POWER_MEAN) ** (1 / _POWER_MEAN)
            variances[self.scale == index] = typical * (profile + 0.3) / 1.3 / shapes.sum(axis=0).mean()
        return variances


def example_variances(example_readings: Floats, bump_moment: Floats) -> Floats:
    """A variance for each example: less for unusual ones, so that a few cannot set the prior."""
    count = len(example_readings)
    variances = np.full(count, 1 / count)
    for _ in range(3):
        moment = (example_readings.T * variances) @ example_readings + bump_moment
        moment += 1e-6 * np.eye(len(moment))
        oddness = np.einsum("ij,ji->i", example_readings, np.linalg.solve(moment, example_readings.T))
        variances = 1 / oddness / np.sum(1 / oddness)
    return variances
