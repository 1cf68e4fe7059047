"""What a file's headings say that its spectra are: a power in some unit, or a ratio."""

import re
from collections.abc import Sequence

import numpy as np

from prismless.arrays.types import Floats

_RATIO = re.compile(r"transmi|reflect|% ?[TR]\b", re.I)
# `Abs. irradiance` is an absolute one, so the short names must end the heading or stand before a unit.
_ABSORBANCE = re.compile(
    r"absorban[cz]|optical.density|log\d* ?\(?1 ?/ ?[RT]|(?<![a-z])(abs\.?|od)\s*($|[(\[] ?m?a\.?u)", re.I
)
_UNIT = re.compile(r"%|(?<=[(\[])[munµμk]?(?:W|mol)\b[^)\]]{0,30}")
# A fraction may overshoot in a few noisy bands, but not in most.
_LARGEST_FRACTION = 2.0


def stated_quantity(headings: Sequence[str], values: Floats) -> dict[str, str]:
    """The attributes `quantity` and `units`, as far as all the headings agree on them."""
    found = [_of_heading(heading) for heading in headings]
    attrs = {key: value for key, value in found[0].items() if all(each.get(key) == value for each in found)}
    if all(each == {"quantity": "ratio"} for each in found) and np.median(values) > _LARGEST_FRACTION:
        attrs["units"] = "%"
    return attrs


def _of_heading(heading: str) -> dict[str, str]:
    unit = _UNIT.search(heading.replace("ercent", "%").replace("dBm", "(mW)"))
    # In per cent, an absorbance is the share that is absorbed, and no logarithm.
    if _ABSORBANCE.search(heading) and not unit:
        return {"quantity": "ratio", "units": "milli" * ("mAU" in heading) + "absorbance"}
    return ({"quantity": "ratio"} if _RATIO.search(heading) else {}) | ({"units": unit[0]} if unit else {})
