"""The CIE's tables as functions that weight a spectrum, and the light levels that each unit gives."""

import re
import unicodedata
from functools import cache
from typing import Any

import numpy as np

from prismless.arrays.types import Floats
from prismless.errors import InputError, how_to_install

NM = np.arange(360.0, 831.0)
_MICROMOLES_PER_JOULE_NM = 1e-3 / (6.62607015e-34 * 299792458 * 6.02214076e23)
# Columns of the weighted sums: X, Y and Z of the light, the same for eight test colours, and photons.
X, Y, Z, PHOTONS = 0, 1, 2, 27
_PREFIXES = {"": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9}
# By what a spectral power is divided: the photometric quantity and the photon one, with their units.
_LEVELS = {
    "": {"luminous_flux": "lm", "ppf": "umol s-1"},
    "m2": {"illuminance": "lx", "ppfd": "umol m-2 s-1"},
    "m2 sr": {"luminance": "cd m-2"},
}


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
        raise InputError(f"colour values need an extra: {how_to_install('colour')}") from None
    return colour


def power_unit(text: str | None) -> tuple[float, dict[str, str]] | None:
    """A spectral power's factor to W, m² and nm, and the light levels that it gives; None for other units."""
    plain = unicodedata.normalize("NFKC", text or "").translate(str.maketrans("μ−·⋅*.()", "u-      ", "^"))
    found = re.fullmatch(r"\s*([mun]?)W\s*(/?)(.*)", plain)
    if not found:
        return None
    divisors = [re.sub(r"-?1$|-", "", part) for part in re.split(r"[\s/]+", found[3].strip())]
    if "nm" not in divisors or not (found[2] or "-" in found[3]):
        return None
    levels = _LEVELS.get(" ".join(sorted(part.replace("cm2", "m2") for part in divisors if part != "nm")))
    return (_PREFIXES[found[1]] * (1e4 if "cm2" in divisors else 1), levels) if levels else None


def check_power_unit(text: str | None) -> None:
    if text is not None and power_unit(text) is None:
        raise InputError(f"{text} is not a spectral power, such as W/m2/nm, uW/cm2/nm, mW/nm or W/sr/m2/nm")
