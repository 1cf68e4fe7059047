"""Planck's law."""

import numpy as np
from numpy.typing import ArrayLike

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.types import Floats

ZERO_CELSIUS = 273.15
ROOM_KELVIN = ZERO_CELSIUS + 25
_FIRST_CONSTANT = 3.741771852e-7  # 2πhc², for ν in cm⁻¹ and a result in mW/m² per m⁻¹
_SECOND_CONSTANT = 1.438776877  # hc/k in cm K


def exitance(wavenumber_per_cm: ArrayLike, kelvin: ArrayLike) -> Floats:
    """A black body's spectral exitance in mW/m² per m⁻¹. The arguments broadcast."""
    wavenumber = np.asarray(wavenumber_per_cm, dtype=np.float64)
    energy = _SECOND_CONSTANT * wavenumber / np.asarray(kelvin)
    return _FIRST_CONSTANT * wavenumber**3 * np.exp(-energy) / -np.expm1(-energy)


def exitance_on(axis: SpectralAxis, kelvin: ArrayLike) -> Floats:
    """(temperature, band) densities in mW/m²: per m⁻¹ on a wavenumber axis, per nm on the other."""
    density = exitance(axis.per_cm, np.reshape(kelvin, (-1, 1)))
    return density if axis.kind == "wavenumber" else density * 1e9 / axis.nm**2
