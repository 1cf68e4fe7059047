"""What the name of a column or variable says about it."""

import re
import unicodedata

from prismless.arrays.axis import parse_unit

_UNIT = re.compile(
    r"(?<![a-z])(?:1 ?/ ?[cu]m|[cu]m ?\^?[({]?-1[)}]?|nm|um|(?:nano|micro)met(?:er|re)s?|microns?)(?![a-z])"
)
_AXIS = re.compile(r"wavelengths?|wavenumbers?|lambda|λ|wl|wn")
_LABEL = re.compile(
    r"(channel|ch|filter|pixel|sample|frame|scan)(name|number|no|id|index)?|name|label|id|index|no|nr"
    r"|time(stamp|ms|s)?|gap|position|voltage|bias"
)
_ALSO_DATA = ("sample", "filter", "scan", "frame", "no", "voltage", "bias")
_OTHER_UNIT = re.compile(r"(?:^|[(\[/, ])(å|angstroms?|mm|m|ev|thz)[)\]]?$")


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).lower().translate(str.maketrans("μ−_", "u- "))


def _word(name: str) -> str:
    """The name without its unit, spaces and punctuation. The number in `filter (450 nm)` stays."""
    return re.sub(r"\bin\b|[(\[]\D*[)\]]|\W", "", _UNIT.sub("", _plain(name)))


def unit_in(name: str) -> str | None:
    """The spectral unit in a name such as `wavelength (nm)` or `wl_um`."""
    found = _UNIT.search(_plain(name))
    return None if found is None else re.sub(r"[()]", "", found[0])


def other_unit_in(name: str) -> str | None:
    """A unit of length or energy that axes are seldom given in, such as that of `wavelength (Å)`."""
    found = _OTHER_UNIT.search(_plain(name).strip())
    return found and found[1]


def axis_kind(name: str) -> str | None:
    """`wavelength` or `wavenumber`, if the name is a word for one of them."""
    word = _word(name)
    if not _AXIS.fullmatch(word):
        return None
    return "wavenumber" if word.startswith(("wn", "wavenumber")) else "wavelength"


def is_unit(name: str) -> bool:
    return parse_unit(name.strip("()[] ")) is not None


def names_axis(name: str) -> bool:
    return axis_kind(name) is not None or is_unit(name)


def names_labels(name: str) -> bool:
    """Whether the name is one that people give to an axis or to labels."""
    return names_axis(name) or bool(_LABEL.fullmatch(_word(name))) or name == "#"


def may_name_data(name: str) -> bool:
    """Whether a name for labels is given to data too, as in `wavelength, reference, sample`."""
    return _word(name) in _ALSO_DATA


def band_in(name: str) -> float | None:
    """The position in a name such as `500 nm`."""
    found = re.fullmatch(r"\D*?(\d+(?:[.,]\d+)?)\W*", _UNIT.sub("", _plain(name)))
    return float(found[1].replace(",", ".")) if found and unit_in(name) else None
