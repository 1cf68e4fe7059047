"""A spectrum's unit as one text, which is how an instrument keeps it, and as attributes. Units of ratios."""

from collections.abc import Mapping

import numpy as np

from prismless.arrays.types import Floats

# What each unit of absorbance reads where a tenth of the light is left.
ABSORBANCES = {"absorbance": 1.0, "milliabsorbance": 1e3}
# Reflectances and transmittances: as fractions, in per cent, and as absorbances.
_RATIOS = {"ratio": "1", "ratio %": "%"} | {unit: unit for unit in ABSORBANCES}


def unit_text(attrs: Mapping[str, str]) -> str | None:
    if attrs.get("quantity") == "ratio":
        return next((text for text, unit in _RATIOS.items() if unit == attrs.get("units")), "ratio")
    return attrs.get("units")


def unit_attrs(text: str | None) -> dict[str, str]:
    if text in _RATIOS:
        return {"units": _RATIOS[text], "quantity": "ratio"}
    return {"units": text} if text else {}


def converted_ratios(values: Floats, source: str | None, target: str | None = "1") -> Floats:
    """Ratios in other units. Any but % and those of absorbance are fractions."""
    if source == target:
        return values
    with np.errstate(over="ignore"):
        fractions = 10 ** (-values / ABSORBANCES[source]) if source in ABSORBANCES else values
    fractions = fractions / 100 if source == "%" else fractions
    if target in ABSORBANCES:
        # No spectrometer measures an absorbance over 6.
        return -ABSORBANCES[target] * np.log10(np.maximum(fractions, 1e-6))
    return 100 * fractions if target == "%" else fractions
