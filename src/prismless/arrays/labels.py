"""Matching the labels of channels or samples between two arrays."""

from __future__ import annotations

import re
from os.path import commonprefix
from string import digits
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.types import real_array
from prismless.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

# Positions that two files round differently still match, within this fraction of the smallest step.
_TOLERANCE = 0.25
_NUMBERED = re.compile(r"(?:channel|chan|ch|c|filter|f|detector|det|pixel|px|sensor|y)[ _#-]*(\d{1,9})")
_REMARK = re.compile(r"(?<=\w)(?: ?[(\[]| - |[ _/]\d{3,5} ?nm).*")


def counts(values: NDArray[Any]) -> bool:
    """Whether `values` are 0, 1, 2, ... or 1, 2, 3, ..., in any order."""
    ordered = np.sort(values)
    return (
        values.dtype.kind in "fiu"
        and ordered[0] in (0, 1)
        and ordered[-1] <= len(values)
        and bool(np.all(np.diff(ordered) == 1))
    )


def order_of(found: NDArray[Any], wanted: NDArray[Any]) -> NDArray[np.intp] | None:
    """The indices that put `found` in the order of `wanted`; None if they are not the same labels."""
    found, wanted = _plain(_respelled(found, wanted)), _plain(wanted)
    if all(map(len, numbers := (_numbers(found), _numbers(wanted)))):
        found, wanted = numbers
    if found.shape != wanted.shape or found.dtype.kind != wanted.dtype.kind:
        return None
    order = np.argsort(found, kind="stable")[np.argsort(np.argsort(wanted, kind="stable"))]
    if found.dtype.kind == "U":
        return order if (found[order] == wanted).all() else None
    tolerance = _TOLERANCE * np.diff(np.unique(wanted)).min(initial=np.abs(wanted).max())
    same = (counts(found) and counts(wanted)) or (np.abs(found[order] - wanted) <= tolerance).all()
    return order if same else None


def comparable(found: NDArray[Any], wanted: NDArray[Any]) -> bool:
    """Whether both are names or both are positions, so that a difference means something."""
    found, wanted = _plain(found), _plain(wanted)
    return found.dtype.kind == wanted.dtype.kind and not counts(found) and not counts(wanted)


def among(found: NDArray[Any], wanted: NDArray[Any]) -> NDArray[np.bool_]:
    """Which of the labels `found` are spelled as one of `wanted`."""
    return np.isin(_respelled(found, wanted), _text(wanted))


def paired_by_name(found: NDArray[Any], wanted: NDArray[Any]) -> NDArray[np.intp] | None:
    """As `order_of`, and `red_counts, blue_counts` also pair with `blue_ref, red_ref`."""
    order = order_of(found, wanted)
    if order is None and len(found) > 1 and _plain(found).dtype.kind == _plain(wanted).dtype.kind == "U":
        return order_of(_distinctive(found), _distinctive(wanted))
    return order


def as_labels(labels: NDArray[Any]) -> NDArray[Any]:
    """Whole numbers as integers."""
    exact = labels.dtype.kind == "f" and np.all(np.abs(labels) < 2**53) and not np.any(labels % 1)
    return labels.astype(int) if exact else labels


def pairing(found: NDArray[Any], wanted: NDArray[Any], what: str) -> NDArray[np.intp]:
    """The order that pairs samples by name; or by position, unless some names say otherwise."""
    if (order := paired_by_name(found, wanted)) is not None:
        return order
    if found.shape == wanted.shape and comparable(found, wanted):
        shared = among(found, wanted)
        if (shared & (_text(found) != _text(wanted))).any():
            odd = found[np.argmin(shared)]
            raise InputError(f"{what} are in another order, and '{odd}' has no match: correct the names")
    return np.arange(len(found))


def matching(found: NDArray[Any], wanted: NDArray[Any], complaint: str) -> NDArray[np.intp]:
    """The order that labels show. Labels that only count say nothing; others that differ are refused."""
    if not comparable(found, wanted):
        return np.arange(len(found))
    if (order := order_of(found, wanted)) is None:
        raise InputError(complaint)
    return order


def aligned(template: xr.DataArray, values: Any, what: str) -> xr.Variable:
    """`values` with dimensions that broadcast to `template`: by name if they have names, else by position."""
    import pandas as pd
    import xarray as xr

    misfit = InputError(f"{what} has shape {np.shape(values)}, which does not fit {template.shape}")
    if isinstance(values, pd.Series) and template.ndim:
        values = xr.DataArray(real_array(values, what), {template.dims[-1]: values.index.to_numpy()})
    if not isinstance(values, xr.DataArray) or not values.ndim:
        array = real_array(values, what)
        array = array.squeeze() if array.ndim > template.ndim else array
        if array.ndim > template.ndim:
            raise misfit
        values = xr.DataArray(array, dims=template.dims[template.ndim - array.ndim :])
    values = values.squeeze(drop=True)
    if any(template.sizes.get(name) != size for name, size in values.sizes.items()):
        raise misfit
    for name in set(values.indexes) & set(template.indexes) - {"channel"}:
        if not values.indexes[name].equals(template.indexes[name]):
            order = pairing(values[name].values, template[name].values, f"the {what}'s rows")
            values = values.isel({name: order})
    return values.variable


def numbered(labels: NDArray[Any]) -> bool:
    """Whether most labels are numbered as channels are, such as F1, F2, ..."""
    return 2 * sum(bool(_NUMBERED.match(label)) for label in _text(labels).tolist()) > len(labels)


def shuffled(labels: NDArray[Any]) -> bool:
    """Whether numbered channels stand in another order than that of their numbers."""
    found = [int(match[1]) for label in _text(labels).tolist() if (match := _NUMBERED.match(label))]
    return len(set(found)) == len(found) and found != sorted(found)


def _respelled(found: NDArray[Any], wanted: NDArray[Any]) -> NDArray[Any]:
    """`found` as text, with a name such as `F1 (415nm)` for `F1`, or the reverse, spelled as is wanted."""
    texts, names = _text(found).tolist(), _text(wanted).tolist()
    full = set(names)
    short = {_REMARK.sub("", name): name for name in names}
    if len(short) < len(full) or found.dtype.kind in "fiu":
        return np.array(texts)
    return np.array(
        [
            text
            if text in full
            else short.get(text) or (cut if (cut := _REMARK.sub("", text)) in full else text)
            for text in texts
        ]
    )


def _distinctive(names: NDArray[Any]) -> NDArray[Any]:
    """The names without the words, the beginning and the ending that they all share."""
    words = [re.split(r"[\s_-]+", text) for text in _text(names).tolist()]
    shared = set(words[0]).intersection(*words)
    texts = [" ".join(word for word in each if word not in shared) for each in words]
    start, end = (len(commonprefix([text[::way] for text in texts])) for way in (1, -1))  # noqa: RUF071
    # A number is never cut, so that 10 and 20 do not pass for 1 and 2.
    start -= len(texts[0][:start]) - len(texts[0][:start].rstrip(digits))
    ending = texts[0][len(texts[0]) - end :].lstrip(digits)
    return np.array([text.removesuffix(ending)[start:] for text in texts])


def _numbers(labels: NDArray[Any]) -> NDArray[Any]:
    """The numbers in names that only count, such as ch1, ch2, ...; else nothing."""
    found = [_NUMBERED.fullmatch(label) for label in labels.astype(str).tolist()]
    numbers = np.array([float(match[1]) for match in found if match])
    return numbers if found and all(found) and counts(numbers) else numbers[:0]


def _text(labels: NDArray[Any]) -> NDArray[Any]:
    return np.strings.lower(np.strings.strip(labels.astype(str)))


def _plain(labels: NDArray[Any]) -> NDArray[Any]:
    try:
        return _text(labels).astype(float)
    except ValueError:
        return _text(labels)
