"""What the name of a column or variable says about it."""

import re
import unicodedata
from functools import lru_cache

from prismless.arrays.axis import parse_unit

_UNIT = re.compile(
    r"(?<![a-z])(?:1 ?/ ?[cu]m|[cu]m ?\^?[({]?-1[)}]?|nm|um|(?:nano|micro)met(?:er|re)s?|microns?)(?![a-z])"
)
_OTHER_UNIT = re.compile(
    r"(?:^|[(\[/, ])(å|angstroms?|mm|m|met(?:er|re)s?|ev|[kmgt]?hz|s|seconds|pixels?)[)\]]?$"
)
# The first pattern that matches a whole name, without its unit and punctuation, gives its meaning.
_MEANINGS = {
    "wavenumber": r"(wavenumbers?|wn|wellenzahl|nombredonde|波数)\d*",
    "wavelength": r"(wave(l|len(gth)?s?)?|wlength|lambda|λ|wv?ls?|wellenl(ä|ae)nge|longueurdonde|golflengte"
    r"|(longitudde|lunghezzad|comprimentode)onda|v[åa]gl[äa]ngd|длинаволны(нм)?|波[长長])\d*",
    "channel": r"(channel|ch|pixel|band)(name|number|no|id|index)?|filter(name|number|no|id)|gap|position",
    "sample": r"(sample|frame|scan)(name|number|no|id|index)|time(stamp)?([mu]?s|sec)?|millis|ms|date(time)?",
    "label": r"name|label|id|index|nr|row|column",
    "label or data": r"sample|filter|scan|frame|no|voltage|bias",
    "exposure": r"[a-z]{0,8}(exposure|integration|shutter|gain)(time|speed|factor|setting|x)?([mu]?s(ec)?)?"
    r"|((int|integ|exp|[ai])time|t(int|exp)|exp(?=.)|(belichtungs|integrations)zeit)([mu]?s|sec)?|astep|iso",
    "status": r"temp(erature)?[ck]?|status|flags?|saturated|roi|fwhm",
    "dark or reference": r"(dark\d?|dunkel|background|bg|(white)?ref(erence|erenz)?)"
    r"(counts|current|signal|spectrum|intensity|data)?",
    "optical density": r"opticaldensity|od|abs(orbance)?1?",
}
_DEVIATION = re.compile(
    r"(?<![a-z])(st(d|andard)?[ .]*(dev(iation)?|err(or)?|abw(eichung)?)|std(?! \d)|r?s\.?d|sem|sigma|σ"
    r"|unc(ertainty)?|err(or)?|variance|[ée]cart.type|ci ?95|k ?= ?[12])(?![a-z]|\d\d\d)|±|\+/"
)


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
    return names_axis(name) or meaning(name) in ("channel", "sample", "label", "label or data")


def unit_in(name: str) -> str | None:
    """The spectral unit in a name such as `wavelength (nm)` or `wl_um`."""
    found = _UNIT.search(_plain(name))
    return None if found is None else re.sub(r"[()]", "", found[0])


def other_unit_in(name: str) -> str | None:
    """Any other unit that an axis may be in, such as that of `wavelength (Å)` or `time (s)`."""
    found = _OTHER_UNIT.search(_plain(name).strip())
    return found and found[1]


def band_in(name: str) -> float | None:
    """The position in a name such as `500 nm`."""
    found = unit_in(name) and re.fullmatch(
        r"\D*?(\d+(?:[.,]\d+)?)(\W*| ?\(\D.*)", _UNIT.sub("", _plain(name))
    )
    return float(found[1].replace(",", ".")) if found else None
