"""Line shapes of height 1, at a distance from their centre that is counted in full widths at half maximum."""

import numpy as np

from prismless.arrays.types import Floats

FWHM_PER_SIGMA = float(np.sqrt(8 * np.log(2)))


def gaussian(distance: Floats, reach: float = np.inf) -> Floats:
    """Zero beyond `reach`. Cutting the tails avoids subnormal numbers, which make products slow."""
    distance = np.abs(distance)
    return np.exp2(-np.square(2 * np.minimum(distance, reach))) * (distance < reach)


def lorentzian(distance: Floats) -> Floats:
    return 1 / (1 + np.square(2 * distance))
