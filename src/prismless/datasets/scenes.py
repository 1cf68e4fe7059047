"""Scenes: images with a spectrum at each pixel."""

import numpy as np
from scipy.ndimage import gaussian_filter

from prismless.arrays.types import Floats

_LEAVES = 400
# The least and greatest radius of a leaf, as a share of the scene's height.
_RADII = (0.03, 0.3)
# The lens blurs an edge by this many pixels.
_BLUR = 0.6


def dead_leaves(spectra: Floats, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    """(y, x, band): overlapping, shaded discs, each with one of the `spectra` (sample, band).

    Radii that follow a power law give the edges and the range of scales of a photograph: Lee, Mumford and
    Huang, "Occlusion models for natural images" (2001).
    """
    y, x = np.indices(shape) / shape[0]
    material, shading = np.zeros(shape, int), np.full(shape, 0.5)
    radii = np.sort(1 / rng.uniform(1 / _RADII[1], 1 / _RADII[0], _LEAVES))[::-1]
    for radius in radii:
        down, across = y - rng.uniform(), x - rng.uniform(0, shape[1] / shape[0])
        inside = down**2 + across**2 < radius**2
        slope = rng.normal(0, 0.3, 2) / radius
        material[inside] = rng.integers(len(spectra))
        shading[inside] = rng.uniform(0.4, 1) * np.exp(slope[0] * down[inside] + slope[1] * across[inside])
    texture = gaussian_filter(rng.normal(size=shape), 1.0)
    scene = spectra[material] * (shading * np.exp(0.05 * texture / texture.std()))[..., None]
    return gaussian_filter(scene, (_BLUR, _BLUR, 0)).astype(np.float32)
