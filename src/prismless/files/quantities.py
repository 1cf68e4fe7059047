"""What a file's headings say that its spectra are: a power in some unit, or a ratio."""

import re
from collections.abc import Sequence

import numpy as np
import xarray as xr

from prismless.arrays.units import ABSORBANCES

_RATIO = re.compile(r"transmi|reflect|% ?[TR]\b", re.I)
# `Abs. irradiance` is an absolute one, so the short names must end the heading or stand before a unit.
_ABSORBANCE = re.compile(
    r"absorban[cz]|optical.density|log\d* ?\(?1 ?/ ?[RT]|(?<![a-z])(abs\.?|od)\s*($|[(\[] ?m?a\.?u)", re.I
)
_UNIT = re.compile(r"%|(?<=[(\[])[munµμk]?(?:W|mol)\b[^)\]]{0,30}")
# A fraction may overshoot in a few noisy bands, but not in most.
LARGEST_FRACTION = 2.0


def stated_quantity(headings: Sequence[str]) -> dict[str, str]:
    """The attributes `quantity` and `units`, as far as all the headings agree on them."""
    found = [_of_heading(heading) for heading in headings]
    return {key: value for key, value in found[0].items() if all(each.get(key) == value for each in found)}


def is_unmarked_percent(spectra: xr.DataArray) -> bool:
    """Whether ratios that state no unit are too large to be fractions."""
    stated = spectra.attrs.get("units") in ("1", "%", *ABSORBANCES)
    return spectra.attrs.get("quantity") == "ratio" and not stated and np.median(spectra) > LARGEST_FRACTION


def _of_heading(heading: str) -> dict[str, str]:
    unit = _UNIT.search(heading.replace("ercent", "%").replace("dBm", "(mW)"))
    # In per cent, an absorbance is the share that is absorbed, and no logarithm.
    if _ABSORBANCE.search(heading) and not unit:
        return {"quantity": "ratio", "units": "milli" * ("mAU" in heading) + "absorbance"}
    return ({"quantity": "ratio"} if _RATIO.search(heading) else {}) | ({"units": unit[0]} if unit else {})
