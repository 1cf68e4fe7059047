"""Spectra of no particular kind, which stand in for examples when a user has none."""

import numpy as np

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.profiles import gaussian, lorentzian
from prismless.arrays.types import Floats

_MOST_LINES = 8


def generic_spectra(axis: SpectralAxis, count: int, rng: np.random.Generator) -> Floats:
    """Continua, lines and both together, on every scale from a band to the whole range. Each peaks at 1."""
    place, bands = axis.in_steps, len(axis)
    shape = (count, _MOST_LINES, 1)
    widths = np.exp(rng.uniform(np.log(1.5), np.log(max(bands / 4, 2)), shape))
    distance = (place - rng.uniform(0, bands - 1, shape)) / widths
    tails = rng.uniform(size=(count, 1, 1))
    profiles = tails * lorentzian(distance) + (1 - tails) * gaussian(distance)
    present = np.arange(_MOST_LINES)[:, None] < rng.geometric(0.35, (count, 1, 1))
    lines = (present * rng.uniform(0.1, 1, shape) * profiles).sum(axis=1)

    orders = np.arange(1, 41)
    amplitudes = rng.standard_normal((count, len(orders))) * orders ** -rng.uniform(1.2, 2.5, (count, 1))
    continuum = np.exp(0.7 * amplitudes @ np.cos(np.pi * np.outer(orders, place) / (bands - 1)))
    continuum /= continuum.max(axis=1, keepdims=True)

    kind = np.arange(count)[:, None] % 3
    spectra = (kind != 0) * lines + (kind != 1) * continuum * rng.uniform(0.2, 1.5, (count, 1))
    return spectra / spectra.max(axis=1, keepdims=True)
