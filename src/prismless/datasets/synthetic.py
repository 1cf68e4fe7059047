"""Generators of spectra (sample, band) on any axis. Widths scale with the number of bands."""

from collections.abc import Callable

import numpy as np

from prismless.arrays import profiles
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.types import Floats
from prismless.datasets.generic import generic_spectra
from prismless.optics.planck import ROOM_KELVIN, ZERO_CELSIUS, exitance_on

Generator = Callable[[SpectralAxis, int, np.random.Generator], Floats]
_SOURCE_CELSIUS = (50.0, 300.0)


def min_to_max(spectra: Floats) -> Floats:
    """Each spectrum mapped onto 0 to 1. Constant ones become 0."""
    span = np.ptp(spectra, axis=1, keepdims=True)
    return (spectra - spectra.min(axis=1, keepdims=True)) / np.where(span > 0, span, 1)


def heated(emissivity: Floats, axis: SpectralAxis, rng: np.random.Generator) -> Floats:
    """A source at 50-300 °C where the emissivity is 1, and the room where it is 0."""
    source = exitance_on(axis, ZERO_CELSIUS + rng.uniform(*_SOURCE_CELSIUS, len(emissivity)))
    return emissivity * source + (1 - emissivity) * exitance_on(axis, ROOM_KELVIN)


def gaussian(axis: SpectralAxis, count: int, rng: np.random.Generator) -> Floats:
    return _paper_lines(profiles.gaussian, axis, count, rng)


def lorentzian(axis: SpectralAxis, count: int, rng: np.random.Generator) -> Floats:
    return _paper_lines(profiles.lorentzian, axis, count, rng)


def mixed_lines(axis: SpectralAxis, count: int, rng: np.random.Generator) -> Floats:
    lines = _free_lines(axis, rng.geometric(0.3, count), rng)
    orders = np.arange(1, 5)
    waves = np.cos(np.pi * np.outer(orders, axis.in_steps) / (len(axis) - 1))
    continuum = np.exp(rng.uniform(-1, 1, (count, len(orders))) / orders @ waves)
    spectra = lines + rng.uniform(0, 0.6, (count, 1)) * continuum / continuum.max(axis=1, keepdims=True)
    return spectra / spectra.max(axis=1, keepdims=True)


def thermal_lines(axis: SpectralAxis, count: int, rng: np.random.Generator) -> Floats:
    absorbance = _free_lines(axis, rng.geometric(0.3, count), rng) * rng.uniform(0.1, 3, (count, 1))
    return heated(rng.uniform(0.6, 1, (count, 1)) * np.exp(-absorbance), axis, rng)


def _widest(axis: SpectralAxis) -> int:
    """The paper's 50 nm on 350 bands."""
    return max(round(len(axis) / 7), 3)


def _summed(shapes: Floats, lines: np.ndarray) -> Floats:
    return np.add.reduceat(shapes, np.cumsum(lines) - lines)


def _paper_lines(
    shape: Callable[[Floats], Floats], axis: SpectralAxis, count: int, rng: np.random.Generator
) -> Floats:
    lines = rng.geometric(0.3, count)
    size = (lines.sum(), 1)
    centre, height = axis.in_steps[rng.integers(len(axis), size=size)], rng.uniform(size=size)
    width = rng.integers(2, _widest(axis) + 1, size)
    return min_to_max(_summed(height * shape((axis.in_steps - centre) / width), lines))


def _free_lines(axis: SpectralAxis, lines: np.ndarray, rng: np.random.Generator) -> Floats:
    """Voigt lines anywhere between the bands. Half of them are wider on one side, by up to three times."""
    from scipy.special import voigt_profile

    size = (lines.sum(), 1)
    distance = axis.in_steps - rng.uniform(0, len(axis) - 1, size)
    skew = rng.uniform(-0.5, 0.5, size) * (rng.uniform(size=size) < 0.5)
    distance /= rng.uniform(2, _widest(axis), size) * (1 + skew * np.sign(distance))
    # The Gaussian width that brings the whole FWHM to 1, by Olivero and Longbothum's formula.
    lorentz = rng.uniform(0, 0.99, size)
    sigma = np.sqrt((1 - 0.5346 * lorentz) ** 2 - 0.2166 * lorentz**2) / profiles.FWHM_PER_SIGMA
    shapes = voigt_profile(distance, sigma, lorentz / 2) / voigt_profile(0, sigma, lorentz / 2)
    return _summed(rng.uniform(0.05, 1, size) * shapes, lines)


GENERATORS: dict[str, Generator] = {
    generator.__name__: generator for generator in (gaussian, lorentzian, mixed_lines, thermal_lines)
} | {"generic_light": generic_spectra}
