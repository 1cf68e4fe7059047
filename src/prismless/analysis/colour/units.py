"""Units of spectral power, and the light levels that each gives."""

import re
import unicodedata

from prismless.errors import InputError

_PREFIXES = {"": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9}
# By what a spectral power is divided: the photometric quantity and the photon one, with their units.
_LEVELS = {
    "": {"luminous_flux": "lm", "ppf": "umol s-1"},
    "m2": {"illuminance": "lx", "ppfd": "umol m-2 s-1"},
    "m2 sr": {"luminance": "cd m-2"},
}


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
