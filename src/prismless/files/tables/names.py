"""What the name of a column or variable says: what it holds, and in which unit."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate

from prismless.arrays.axis import Kind, parse_unit

_UNIT = re.compile(
    r"(?<![a-z])(?:1 ?/ ?[cu]m|[cu]m ?\^?[({]?-1[)}]?|nm|um|(?:nano|micro)met(?:er|re)s?|microns?)(?![a-z])"
)
_OTHER_UNIT = re.compile(
    r"(?:^|[(\[/, ])(å|angstroms?|[cm]?m|(?:centi|milli)?met(?:er|re)s?"
    r"|ev|[kmgt]?hz|s|seconds|pixels?)[)\]]?$"
)
# The first pattern that matches a whole name, without its unit and punctuation, gives its meaning.
_MEANINGS = {
    "wavenumber": r"(wavenumbers?|wn|wellenzahl|nombredonde|波数)\d*",
    "wavelength": r"(wave(l|len(gth)?s?)?|wlength|lambda|λ|wv?ls?|wellenl(ä|ae)nge|longueurdonde|golflengte"
    r"|(longitudde|lunghezzad|comprimentode)onda|v[åa]gl[äa]ngd|длинаволны(нм)?|波[长長])\d*",
    "channel": r"(channel|ch|pixel|band)(name|number|no|id|index)?|filter(name|number|no|id)|gap|position",
    # A tunable detector is read at each step of a voltage, and the steps are its channels.
    "sweep": r"(gate|bias)(v|voltage)?|v(g|gs|tg|bg|gate|bias)",
    "sample": r"(sample|frame|scan)(name|number|no|id|index)|time(stamp)?([mu]?s|sec)?|millis|ms|date(time)?",
    "label": r"name|label|id|index|nr|row|column",
    "label or data": r"sample|filter|scan|frame|no|voltage",
    "exposure": r"[a-z]{0,8}(exposure|integration|shutter|gain)(time|speed|factor|setting|x)?"
    r"([mun]?s(ec)?|min)?|((int|integ|exp|[ai])time|t(int|exp)\d?|exp(?=.)"
    r"|(belichtungs|integrations)zeit)([mun]?s|sec|min)?|astep|iso",
    "status": r"temp(erature)?[cfk]?|status|flags?|saturated|roi|fwhm",
    "monitor": r"(source|lamp|laser|incident|optical|input)?(power(meter)?|mon(itor)?)"
    r"(signal|current|diode|pd|[munp]?[wav])?|ibias|bias(i|current)|(band|line|slit)width|slit|grating",
    "dark or reference": r"(dark\d?|dunkel|background|bg|(white)?ref(erence|erenz)?)"
    r"(counts|current|signal|spectrum|intensity|data)?",
    "optical density": r"opticaldensity|od|abs(orbance)?1?",
}
_DEVIATION = re.compile(
    r"(?<![a-z])(st(d|andard)?[ .]*(dev(iation)?|err(or)?|abw(eichung)?)|std(?! \d)|r?s\.?d|sem|sigma|σ"
    r"|unc(ertainty)?|err(or)?|variance|[ée]cart.type|ci ?95|k ?= ?[12])(?![a-z]|\d\d\d)|±|\+/"
)
_RATIO = re.compile(r"transmi|reflect|% ?[TR]\b", re.I)
# `Abs. irradiance` is an absolute one, so the short names must end the heading or stand before a unit.
_ABSORBANCE = re.compile(
    r"absorban[cz]|optical.density|log\d* ?\(?1 ?/ ?[RT]|(?<![a-z])(abs\.?|od)\s*($|[(\[] ?m?a\.?u)", re.I
)
# A unit of power in brackets, which may hold brackets of its own: ((uW/cm2)/nm) or (W/(m2 nm)).
_VALUE_UNIT = re.compile(r"%|[(\[](\(?[munµμk]?(?:W|mol)\b.{0,30})")
_IN_NM = {"å": 0.1, "angstrom": 0.1, "mm": 1e6, "millimeter": 1e6, "cm": 1e7, "centimeter": 1e7}
_IN_NM |= {"m": 1e9, "meter": 1e9}
_GRAMMAR = {"the", "of", "is", "are", "was", "to", "for", "with", "and", "from", "by", "on", "not", "now"}


def _plain(name: str) -> str:
    spaced = re.sub("(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", name[:200]))
    return spaced.lower().translate(str.maketrans("μ−_", "u- "))


def word(name: str) -> str:
    """The name without its unit, spaces and punctuation. The number in `filter (450 nm)` stays."""
    return re.sub(r"\bin\b|[(\[]\D*[)\]]|\W", "", _UNIT.sub("", _plain(name)))


@lru_cache(4096)
def meaning(name: str) -> str | None:
    """What a column of this name holds, if it may be other than data."""
    if unit := parse_unit(name.strip("()[] ")):
        return unit[0]
    if "ramanshift" in (plain := word(name)):
        return "wavenumber"
    if other_unit_in(name) in ("ev", "thz", "ghz") and not re.search(r"\d", name):
        return "energy"
    found = next((kind for kind, pattern in _MEANINGS.items() if re.fullmatch(pattern, plain)), None)
    found = None if found == "dark or reference" and "%" in name else found  # Ref (%) is a reflectance.
    deviation = name == "SE" or _DEVIATION.search(_plain(name))  # Se is selenium.
    return found or ("label" if name == "#" else "deviation" if deviation else None)


def names_axis(name: str) -> bool:
    return meaning(name) in ("wavelength", "wavenumber")


def names_labels(name: str) -> bool:
    """Whether the name is one that people give to an axis or to labels."""
    return names_axis(name) or meaning(name) in ("channel", "sweep", "sample", "label", "label or data")


def is_sentence(words: list[str]) -> bool:
    """Whether words between spaces are a remark, and not the names of columns."""
    return any(each in _GRAMMAR for each in words)


def unit_in(name: str) -> str | None:
    """The spectral unit in a name such as `wavelength (nm)` or `wl_um`."""
    found = _UNIT.search(_plain(name))
    return None if found is None else re.sub(r"[()]", "", found[0])


def other_unit_in(name: str) -> str | None:
    """Any other unit that an axis may be in, such as that of `wavelength (Å)` or `time (s)`."""
    found = _OTHER_UNIT.search(_plain(name).strip())
    return found and found[1]


def axis_unit(text: str) -> tuple[Kind, float] | None:
    """As `parse_unit`, with the lengths that are too short a word to be recognised as units anywhere."""
    length = _IN_NM.get(_plain(text).strip().removesuffix("s").replace("metre", "meter"))
    return ("wavelength", length) if length else parse_unit(text)


def band_in(name: str) -> float | None:
    """The position in a name such as `500 nm`."""
    found = unit_in(name) and re.fullmatch(
        r"\D*?(\d+(?:[.,]\d+)?)(\W*| ?\(\D.*)", _UNIT.sub("", _plain(name))
    )
    return float(found[1].replace(",", ".")) if found else None


def stated_quantity(headings: Sequence[str]) -> dict[str, str]:
    """The attributes `quantity` and `units`, as far as all the headings agree on them."""
    found = [_quantity_of(heading) for heading in headings]
    return {key: value for key, value in found[0].items() if all(each.get(key) == value for each in found)}


def names_ratio(heading: str) -> bool:
    return _quantity_of(heading).get("quantity") == "ratio"


def _quantity_of(heading: str) -> dict[str, str]:
    unit = _value_unit(heading.replace("ercent", "%").replace("dBm", "(mW)"))
    # In per cent, an absorbance is the share that is absorbed, and no logarithm.
    if _ABSORBANCE.search(heading) and not unit:
        return {"quantity": "ratio", "units": "milli" * ("mAU" in heading) + "absorbance"}
    return ({"quantity": "ratio"} if _RATIO.search(heading) else {}) | ({"units": unit} if unit else {})


def _value_unit(heading: str) -> str | None:
    found = _VALUE_UNIT.search(heading)
    if found is None or found[1] is None:
        return found and found[0]
    depths = accumulate((letter in "([") - (letter in ")]") for letter in found[1])
    unit = found[1][: next((at for at, depth in enumerate(depths) if depth < 0), None)]
    # Division runs from left to right, so brackets around its first part change nothing.
    return re.sub(r"^\(([^()]*)\)", r"\1", unit).replace("^2", "2") if unit[0] == "(" else unit
