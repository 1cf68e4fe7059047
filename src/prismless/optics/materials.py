"""Refractive indices n + ik against wavelength in nm. Absorption makes k positive."""

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.axis import NM_TIMES_PER_CM
from prismless.arrays.types import Floats

Indices = NDArray[np.complex128]


def _sellmeier(um: Floats, *terms: tuple[float, float]) -> Floats:
    return np.sqrt(1 + sum(strength * um**2 / (um**2 - pole**2) for strength, pole in terms))


def _zinc_sulphide(um: Floats) -> Indices:
    per_cm = NM_TIMES_PER_CM / (1e3 * um)
    return np.sqrt(5.7 * (1 + (352**2 - 282**2) / (282**2 - per_cm**2 - 6.77j * per_cm)))


# Wavelengths in µm. SiO2 is Malitson's and Si3N4 is Luke's; the others hold in the thermal infrared.
_FORMULAS = {
    "air": np.ones_like,
    "SiO2": lambda um: _sellmeier(um, (0.6961663, 0.0684043), (0.4079426, 0.1162414), (0.8974794, 9.896161)),
    "Si3N4": lambda um: _sellmeier(um, (3.0249, 0.1353406), (40314, 1239.842)),
    "Ge": lambda um: 4.1463 + 0.57268 / um**2 + 0.087329 / um**4,
    "ThF4": lambda um: 1.118 + 2.46 / um - 2.98 / um**2 + 1j * (0.00189 - 0.00015 * um + 0.00001 * um**2),
    "ZnSe": lambda um: np.sqrt(4 + 1.9 * um**2 / (um**2 - 0.113)),
    "ZnS": _zinc_sulphide,
}


def indices(materials: list[str], wavelength_nm: Floats) -> Indices:
    """The (material, band) refractive indices."""
    values = {name: _FORMULAS[name](wavelength_nm / 1e3) for name in set(materials)}  # type: ignore[operator]
    return np.array([values[name] for name in materials], dtype=np.complex128)
