"""Spectra or responses in a table: which line is the axis, and which lines are data."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.labels import counts
from prismless.arrays.types import Floats
from prismless.errors import InputError
from prismless.files.axes import AxisOption, agrees, only_unit
from prismless.files.options import Options
from prismless.files.tables.columns import linear, only_spectra, selected, without_summaries
from prismless.files.tables.layout import LONG_RUN, Layout, layouts, only_layout, preferring
from prismless.files.tables.names import axis_unit, band_in, meaning, names_axis, unit_in
from prismless.files.tables.table import Table, monotonic, whole

_EACH = {"response": "channel", "spectrum": "spectrum"}
# The last band of an axis is at most this many times its first. The tail of a filter's curve falls
# steadily too, but by more.
_WIDEST_RATIO = 100
# Numbers below this are more likely data than wavelengths in nm.
_SHORTEST_NM = 10


def band_layouts(
    table: Table,
    kind: str,
    given: AxisOption,
    options: Options,
    grid: SpectralAxis | None,
    channels: int | None,
) -> Iterator[Layout]:
    """For each axis in the table, its data as (row, band)."""
    if "cut" in table.stated:
        raise InputError(f"{table.stated['cut']}: the file may be truncated")
    table = _without_zero_row(table)
    for part in [selected(table, options.column)] if options.column else _by_axis(table):
        layout = only_layout(_fitting(part, given, options, grid, channels), _EACH[kind], options)
        data = without_summaries(_within_axis(layout.table)).flipped
        if options.column is None or layout.layout == "rows":
            data = only_spectra(without_summaries(data), kind)
        yield replace(layout, table=linear(data).flipped)


def own_axis(table: Table) -> tuple[Floats | None, str]:
    """The labels of the columns as bands, with their title. Column numbers are no bands."""
    side = table.columns
    if side.positions is None or len(known := np.flatnonzero(np.isfinite(side.positions))) < 2:
        return None, ""
    if side.numbers is None:
        return side.positions, unit_in(side.headings[known[0]]) or ""
    return (None, "") if counts(side.numbers[known]) else (side.numbers, axis_title(table))


def axis_title(table: Table) -> str:
    """What heads the numbers that label the columns, or else the unit that the file's header gives them."""
    side = table.columns
    # A corner such as `time (s)` heads the rows' labels.
    own = "" if side.word == "column" and meaning(side.title) == "sample" else side.title
    return own if unit_in(own) else table.stated.get("x") or own


def _without_zero_row(table: Table) -> Table:
    """Some programs put a total or a setting in a row whose wavelength is 0, far from the other bands."""
    line = table.values[:, 0]
    if len(line) <= LONG_RUN or line[0] != 0 or table.rows.word != "line" or not _in_order(line[1:]):
        return table
    if table.rows.names is not None or line[1] < max(LONG_RUN * abs(line[2] - line[1]), _SHORTEST_NM):
        return table
    if table.columns.names is not None and not names_axis(table.columns.headings[0]):
        return table
    return table.flipped.without(np.arange(len(line)) == 0, "its wavelength is 0").flipped


def _by_axis(table: Table) -> list[Table]:
    """A table for each axis that is followed by data, down to where that axis ends."""
    height, width = table.values.shape
    names, axes = table.columns.headings, np.array([names_axis(name) for name in table.columns.headings])
    if height >= LONG_RUN and not axes.any() and width > 2:
        lines, unnamed = table.values.T, table.columns.names is None and width < LONG_RUN
        if counts(lines[0]) and (unnamed or unit_in(names[1])) and _in_order(lines[1]):
            if lines[1].min() > _SHORTEST_NM:
                return [table.without(np.arange(width) == 0, "pixel numbers")]
        elif _in_order(lines[0]):
            # Curves that were pasted side by side have an axis in every other column.
            low, high = np.nanmin(lines[0]), np.nanmax(lines[0])
            paired = width % 2 == 0 and all(
                name == names[0] != "" or (_in_order(line) and _SHORTEST_NM < low < np.nanmedian(line) < high)
                for name, line in zip(names[::2], lines[::2], strict=True)
            )
            axes = np.arange(width) % 2 == 0 if paired else (lines == lines[0]).all(axis=1)
    starts = np.flatnonzero(axes & ~np.roll(axes, 1) & (np.cumsum(~axes[::-1])[::-1] > 0))
    if len(starts) < 2:
        return [table]
    parts = [table.take(columns).flipped for columns in np.split(np.arange(len(axes)), starts[1:])]
    for part in parts:
        if np.isnan(part.values).all():
            raise InputError(f"there are no numbers in {part.rows.describe(np.ones(len(part.values), bool))}")
    return [part.take(~np.isnan(part.values).all(axis=0)).flipped for part in parts]


def _in_order(line: Floats) -> bool:
    """Whether the numbers could be bands: positive, and in order but for a few repeats or overlaps."""
    line = line[np.isfinite(line)]
    if len(line) < 2 or line.min() <= 0 or line.max() / _WIDEST_RATIO > line.min():
        return False
    return bool(np.sum(np.diff(line) * np.sign(line[-1] - line[0]) <= 0) <= len(line) // LONG_RUN)


def _fitting(
    table: Table, given: AxisOption, options: Options, grid: SpectralAxis | None, channels: int | None
) -> list[Layout]:
    """The layouts with the best claim to an axis: by title, by matching `given` or `grid`, or by order."""
    ordered = layouts(table, options, lambda line: _in_order(line) or monotonic(line))
    every = [each for each in ordered if each.width > 1]
    axes = {each: line[np.isfinite(line)] for each in every if (line := own_axis(each.table)[0]) is not None}
    plain = {each: line for each, line in axes.items() if _could_be_bands(each, line, options)}
    # Of two lines in order, a short one is in order by chance. If the cell in the corner continues the
    # axis, it is the first band.
    longest = max(plain, key=lambda each: each.width, default=None)
    for each in [each for each in plain if longest and each.width < longest.width]:
        if longest and (each.width < LONG_RUN or each.layout == longest.layout):
            del plain[each]
    # A stated unit, or names such as `LED 450 nm`, make an axis only if no longer line could be one.
    long = [each for each in axes if not longest or each.width >= longest.width]
    stated = [each for each in long if "x" in table.stated and each.layout == "columns"]
    titled = [each for each in axes if names_axis(each.table.columns.title)] or stated
    worded = [each for each in long if each.table.columns.numbers is None]
    if titled or worded:
        # A title in the corner heads the column below it, unless the row beside it is longer.
        return preferring(
            titled or worded, plain.__contains__, lambda each: each.is_wide and each.layout == "columns"
        )
    if given.values is not None:
        same = [each for each, line in plain.items() if agrees(line, given.values)]
        fitting = same or _without_axis(table, given.values, options, channels)
    else:
        unlabelled = [each for each in every if each not in axes]
        fitting = (grid and _for_grid(plain, unlabelled, options, grid)) or list(plain)
    if fitting:
        return fitting
    if any(line.min() < 0 < line.max() and len(line) >= LONG_RUN for line in axes.values()):
        raise InputError("its axis passes through zero, and Raman shifts are not absolute wavenumbers")
    size = " x ".join(map(str, table.values.shape))
    if given.values is not None:
        raise InputError(f"its {size} table does not fit the axis that was given")
    flag = options.flag("axis", "START:STOP", "FILE")
    raise InputError(f"no spectral axis was found in its {size} table: give {flag}")


def _could_be_bands(layout: Layout, line: Floats, options: Options) -> bool:
    side, unit = layout.table.columns, axis_unit(options.unit or "")
    # The unit may be meant for another file, and a rising curve from 0 to 1 is no axis in nm.
    tiny = unit and unit[0] == "wavelength" and not side.title and line.max() * unit[1] < _SHORTEST_NM
    return side.numbers is not None and _in_order(line) and not band_in(side.title) and not tiny


def _without_axis(
    table: Table, given: Floats | slice, options: Options, channels: int | None
) -> list[Layout]:
    """The layouts of a table without an axis.

    A range does not say how many bands there are. Then the count of `channels` decides, or else the longer
    side is taken for the bands.
    """
    bare = [each for each in layouts(table, options) if each.width > 1]
    if not isinstance(given, slice):
        return [each for each in bare if each.width == len(given)]
    return preferring(
        bare,
        lambda each: len(each.table.values) == channels,
        lambda each: each.is_wide and (each.layout == "rows" or each.labels),
    )


def _for_grid(
    plain: dict[Layout, Floats], unlabelled: list[Layout], options: Options, grid: SpectralAxis
) -> list[Layout]:
    """The layouts of spectra without a titled axis, given the instrument's `grid`.

    A rising reflectance could pass for an axis in um. Both layouts are then returned, and the user is asked.
    """
    on_grid, sure, doubtful = [each for each in unlabelled if each.width == len(grid)], [], []
    for each, line in plain.items():
        unit = only_unit(line, None, grid)
        apart = line.max() > max(2 * np.fmax.reduce(each.table.values, axis=None), _SHORTEST_NM)
        if on_grid and each.width < min(LONG_RUN, len(grid)):
            continue
        factor = (axis_unit(unit or "") or (None, 1.0))[1]
        if apart or (unit and (options.unit or agrees(line * factor, grid.values))):
            sure.append(each)
        elif unit or whole(line):
            doubtful.append(each)
    return sure or doubtful + on_grid


def _within_axis(table: Table) -> Table:
    """Without the settings and totals before and after the bands, which have a name in place of a number."""
    line, names = own_axis(table)[0], table.columns.headings
    if line is None:
        return table
    known = np.isfinite(line)
    inside = np.maximum.accumulate(known) & np.maximum.accumulate(known[::-1])[::-1]
    blank = np.isnan(table.values).all(axis=0) & (np.array(names) == "")
    for at in np.flatnonzero(~known & ~blank):
        if inside[at] or re.match(r"\W?\d", names[at]) or (not names[at] and table.columns.word == "line"):
            side = table.columns
            raise InputError(f"{side.word} {side.places[at]}: {names[at][:40]!r} is not a number of its axis")
    return table.without(~known, "not a band")
