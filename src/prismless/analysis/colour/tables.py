"""The CIE's tables, as functions by which a spectrum is weighted."""

from functools import cache
from typing import Any

import numpy as np

from prismless.arrays.types import Floats
from prismless.errors import InputError

NM = np.arange(360.0, 831.0)
_MICROMOLES_PER_JOULE_NM = 1e-3 / (6.62607015e-34 * 299792458 * 6.02214076e23)
# Columns of the weighted sums: X, Y and Z of the light, the same for eight test colours, and photons.
X, Y, Z, PHOTONS = 0, 1, 2, 27


@cache
def weighting_functions() -> Floats:
    """(wavelength, column) at steps of 1 nm."""
    colour = colour_science()
    observer = colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"][NM]
    samples = colour.quality.SDS_TCS["CIE 1995"]
    reflectances = [np.ones(len(NM)), *(on_grid(samples[f"TCS0{number}"]) for number in range(1, 9))]
    photons = _MICROMOLES_PER_JOULE_NM * NM * np.clip(150.5 - np.abs(NM - 550), 0, 1)
    return np.column_stack([*(each[:, None] * observer for each in reflectances), photons])


def on_grid(distribution: Any) -> Floats:
    return np.interp(NM, distribution.wavelengths, distribution.values)


@cache
def colour_science() -> Any:
    try:
        # Importing it makes NumPy print fewer digits everywhere.
        with np.printoptions():
            import colour
    except ImportError:
        raise InputError("colour values need an extra: pip install 'prismless[colour]'") from None
    return colour
