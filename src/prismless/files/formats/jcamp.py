"""JCAMP-DX spectra, in plain numbers or in the format's compressed forms (SQZ, DIF and DUP)."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from prismless.arrays.types import Floats
from prismless.errors import InputError, warn
from prismless.files.file_checks import MAX_TABLE_CELLS, check_size

Block = dict[str, list[str]]
_PLAIN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[^\s,;]")
_PACKED = re.compile(r"[@%A-Za-s]\d*\.?\d*|[-+]?(?:\d+\.?\d*|\.\d+)|[^\s,;]")
# A letter stands for a number's sign and first digit: of a value, a difference or a count of repeats.
_LETTERS = {
    letter: (form, f"{sign}{digit}")
    for form, sign, letters in (
        ("value", "", "@ABCDEFGHI"),
        ("value", "-", " abcdefghi"),
        ("difference", "", "%JKLMNOPQR"),
        ("difference", "-", " jklmnopqr"),
        ("repeat", "", " STUVWXYZs"),
    )
    for digit, letter in enumerate(letters)
}


def parse_jcamp(text: str) -> xr.Dataset:
    """An array for each block of data. The attribute `blocks` lists them."""
    blocks = [block for block in _blocks(text) if block.keys() & {"XYDATA", "XYPOINTS"}]
    if not blocks:
        raise InputError("it has no ##XYDATA or ##XYPOINTS; tables of peaks and NTUPLES are not spectra")
    check_size(int(sum(abs(_number(block, "NPOINTS")) for block in blocks)), MAX_TABLE_CELLS, "points")
    arrays = {}
    for number, block in enumerate(blocks, 1):
        name = "spectrum" if len(blocks) == 1 else f"block{number}"
        x, y = _points(block)
        attrs = {"units": block.get("YUNITS", ["1"])[0].lower()}
        band, sample = f"band{number}", f"sample{number}"
        x_units = block.get("XUNITS", [""])[0] + " (Raman shift)" * (
            "RAMAN" in block.get("DATATYPE", [""])[0].upper()
        )
        coords = {band: (band, x, {"units": x_units}), sample: [block["TITLE"][0] or name]}
        arrays[name] = xr.DataArray(y[None], coords, (sample, band), attrs=attrs)
    return xr.Dataset(arrays, attrs={"blocks": list(arrays)})


def _blocks(text: str) -> Iterator[Block]:
    """The lines under each label. Case, spaces, dashes, slashes and underscores in a label do not count."""
    nested: list[Block] = []
    lines: list[str] = []
    for whole in text.splitlines():
        line = whole.partition("$$")[0].strip()
        if not line.startswith("##"):
            lines += [line] if line else []
            continue
        name, _, value = line[2:].partition("=")
        name, lines = re.sub(r"[\s/_-]", "", name).upper(), [value.strip()]
        if name == "TITLE":
            nested.append({})
        if name == "END" and nested:
            yield nested.pop()
        elif nested:
            nested[-1][name] = lines
    if nested:
        raise InputError("a block has no ##END: the file may be truncated")


def _number(block: Block, name: str, default: float = np.nan) -> float:
    try:
        value = float(block[name][0].replace(",", ".")) if name in block else default
    except ValueError:
        value = np.nan
    if not np.isfinite(value):
        raise InputError(f"##{name} is missing, or is not a number")
    return value


def _points(block: Block) -> tuple[Floats, Floats]:
    form, *lines = block.get("XYDATA") or block["XYPOINTS"]
    count = int(_number(block, "NPOINTS"))
    if any("?" in line for line in lines):
        raise InputError("a value is missing: the data hold a `?`")
    starts: dict[int, float] = {}
    if "++" in form:
        starts, y = _first_that_fits(_ordinate_readings(lines, count), count)
    else:
        x, y = _first_that_fits(_point_readings(form, lines), count)
    x_factor = _number(block, "XFACTOR", 1)
    with np.errstate(all="ignore"):
        if "++" not in form:
            return x * x_factor, np.array(y) * _number(block, "YFACTOR", 1)
        x = np.linspace(_number(block, "FIRSTX"), _number(block, "LASTX"), count)
        own = np.array(list(starts.values())) * x_factor
        if len(own) == count and np.abs(own - x).max() > max(abs(x[1] - x[0]) / 2, abs(x_factor)):
            x = own  # An uneven axis, with a line for each point.
        for index, stated in starts.items():
            if abs(stated * x_factor - x[min(index, count - 1)]) > 2 * abs(x[1] - x[0]) + abs(x_factor):
                raise InputError(f"the line that begins with {stated:g} does not fit ##FIRSTX and ##LASTX")
        return x, np.array(y) * _number(block, "YFACTOR", 1)


def _first_that_fits(attempts: Iterable[Callable[[], tuple[Any, Any]]], count: int) -> tuple[Any, Any]:
    """Only the count of points tells decimal commas from separators, and an exponent from the SQZ digit E."""
    errors = []
    for attempt in attempts:
        try:
            x, y = attempt()
        except InputError as error:
            errors.append(error)
            continue
        if len(y) == count > 1:
            return x, y
        cause = f"it has {len(y):,} points, but ##NPOINTS is {count:,}: it may be truncated or edited"
        errors.append(InputError(cause))
    raise errors[0]


def _spellings(lines: list[str]) -> Iterator[list[str]]:
    """The lines as they are, and with decimal commas as points unless that gives a number two points."""
    yield lines
    if not any(re.search(r"\.\d*,\d|,\d+[.,]\d", line) for line in lines):
        yield [re.sub(r"(?<=\d),(?=\d)", ".", line) for line in lines]


def _point_readings(form: str, lines: list[str]) -> Iterator[Callable[[], tuple[Floats, Floats]]]:
    """A point may have a third number, such as its width, whether or not the form `(XYW..XYW)` says so."""

    def points(text: list[str], size: int) -> tuple[Floats, Floats]:
        flat = np.array([_float(token) for line in text for token in _PLAIN.findall(line)])
        if len(flat) % size:
            raise InputError(f"its {len(flat):,} numbers are not whole points: it may be truncated or edited")
        return flat[::size], flat[1::size]

    stated = max(len(re.findall("[A-Z]", form.upper().partition("..")[0])), 2)
    groups = [group for line in lines for group in re.split(r";|(?<!,)\s+(?![\s,])", line) if group]
    triples = all(re.fullmatch(r"[^,\s]+(,\s*)[^,\s]+\1[^,\s]+", group) for group in groups)
    if triples or stated > 2:
        warn("left out the third number of each point")
    for text in _spellings(lines):
        yield partial(points, text, 3 if triples else stated)


def _ordinate_readings(lines: list[str], count: int) -> Iterator[Callable[[], tuple[Any, Any]]]:
    text = "\n".join(lines)
    if re.search("[@%A-DF-Za-df-s]", text):
        syntaxes = [_PACKED]
    else:
        syntaxes = [_PLAIN, _PACKED] if re.search(r"[eE][-+]\d", text) else [_PACKED, _PLAIN]
    for spelled, tokens in product(_spellings(lines), syntaxes):
        yield partial(_ordinates, spelled, count, tokens)


def _ordinates(lines: list[str], count: int, tokens: re.Pattern[str]) -> tuple[dict[int, float], list[float]]:
    """The x that each line states, by the index of its first point; and all the y."""
    starts: dict[int, float] = {}
    y: list[float] = []
    difference = None
    for line in lines:
        x, *rest = tokens.findall(line) or ["0"]
        # After a difference, the next line begins by repeating the last value, as a check.
        check = y.pop() if difference is not None and rest else None
        first, difference = len(y), None
        starts[first] = _float(x)
        for token in rest:
            form, digit = _LETTERS.get(token[0], ("value", token[0]))
            value = _float(digit + token[1:])
            if form == "value":
                y.append(value)
                difference = None
            elif len(y) == first or (form == "repeat" and len(y) + value > count + 2):
                raise InputError(f"the line that begins with {x[:20]} is damaged, or ##NPOINTS is too small")
            elif form == "difference":
                y.append(y[-1] + (difference := value))
            else:
                y += [y[-1] + (difference or 0) * step for step in range(1, int(value))]
        if check is not None and not abs(y[first] - check) <= 1e-9 * abs(check):
            # Some programs end with a line whose check is zero.
            if line is not lines[-1] or y[first:] != [0]:
                raise InputError(f"the line that begins with {x[:20]} fails its check of the line before")
            y[first] = check
    return starts, y


def _float(token: str) -> float:
    try:
        return float(token)
    except ValueError:
        raise InputError(f"{token[:20]!r} in the data is not a number") from None
