"""What the name of a column or variable says about it."""

import re
import unicodedata

from prismless.arrays.axis import parse_unit

_UNIT = re.compile(
    r"(?<![a-z])(?:1 ?/ ?[cu]m|[cu]m ?\^?[({]?-1[)}]?|nm|um|(?:nano|micro)met(?:er|re)s?|microns?)(?![a-z])"
)
_AXIS = re.compile(r"wavelengths?|wavenumbers?|lambda|λ|wl|wn")
_LABEL = re.compile(
    r"(channel|ch|filter|pixel|sample|frame|scan)(name|number|no|id|index)?|name|label|id|index|no"
    r"|time|timestamp|gap|position"
)


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).lower().translate(str.maketrans("μ−_", "u- "))


def _word(name: str) -> str:
    """The name without its unit, spaces and punctuation."""
    return re.sub(r"\bin\b|[(\[].*[)\]]|\W", "", _UNIT.sub("", _plain(name)))


def unit_in(name: str) -> str | None:
    """The spectral unit in a name such as `wavelength (nm)` or `wl_um`."""
    found = _UNIT.search(_plain(name))
    return None if found is None else re.sub(r"[()]", "", found[0])


def is_unit(name: str) -> bool:
    return parse_unit(name.strip("()[] ")) is not None


def names_axis(name: str) -> bool:
    return bool(_AXIS.fullmatch(_word(name))) or is_unit(name)


def names_labels(name: str) -> bool:
    """Whether the name is one that people give to an axis or to labels, and never to data."""
    return names_axis(name) or bool(_LABEL.fullmatch(_word(name))) or name == "#"


def band_in(name: str) -> float | None:
    """The position in a name such as `500 nm`."""
    found = re.fullmatch(r"\D*?(\d+(?:[.,]\d+)?)\W*", _UNIT.sub("", _plain(name)))
    return float(found[1].replace(",", ".")) if found and unit_in(name) else None
