"""A spectrum's unit as one text, which is how an instrument keeps it, and as attributes."""

from collections.abc import Mapping

# Reflectances and transmittances, as fractions and in per cent.
_RATIOS = {"ratio": "1", "ratio %": "%"}


def unit_text(attrs: Mapping[str, str]) -> str | None:
    if attrs.get("quantity") == "ratio":
        return "ratio %" if attrs.get("units") == "%" else "ratio"
    return attrs.get("units")


def unit_attrs(text: str | None) -> dict[str, str]:
    if text in _RATIOS:
        return {"units": _RATIOS[text], "quantity": "ratio"}
    return {"units": text} if text else {}
