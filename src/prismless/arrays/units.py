"""A spectrum's unit as one text, which is how an instrument keeps it, and as attributes."""

from collections.abc import Mapping

# The factor from each unit of absorbance to -log10 of a transmittance.
ABSORBANCES = {"absorbance": 1.0, "milliabsorbance": 1e-3}
# Reflectances and transmittances: as fractions, in per cent, and as their logarithms.
_RATIOS = {"ratio": "1", "ratio %": "%"} | {unit: unit for unit in ABSORBANCES}


def unit_text(attrs: Mapping[str, str]) -> str | None:
    if attrs.get("quantity") == "ratio":
        return next((text for text, unit in _RATIOS.items() if unit == attrs.get("units")), "ratio")
    return attrs.get("units")


def unit_attrs(text: str | None) -> dict[str, str]:
    if text in _RATIOS:
        return {"units": _RATIOS[text], "quantity": "ratio"}
    return {"units": text} if text else {}
