"""Spectra or responses in a table: which line is the axis, and which lines are data."""

import re
from dataclasses import replace

import numpy as np

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.labels import counts
from prismless.arrays.types import Floats
from prismless.errors import InputError
from prismless.files.axes import Given, agrees, only_unit
from prismless.files.options import Options
from prismless.files.tables.columns import linear, only_spectra, selected, without_summaries
from prismless.files.tables.layout import LONG_RUN, Layout, layouts, only, preferring
from prismless.files.tables.names import band_in, names_axis, unit_in
from prismless.files.tables.table import Table

_EACH = {"response": "channel", "spectrum": "spectrum"}
# The tail of a filter's curve is in order too, but spans decades.
_WIDEST_RATIO = 100
_SHORTEST_NM = 10


def band_layouts(
    table: Table, kind: str, given: Given, options: Options, grid: SpectralAxis | None, channels: int | None
) -> list[Layout]:
    """For each axis in the table, its data as (row, band)."""
    if "cut" in table.stated:
        raise InputError(f"{table.stated['cut']}: the file may be truncated")
    found = []
    for part in [selected(table, options.column)] if options.column else _by_axis(table):
        layout = _layout(part, kind, given, options, grid, channels)
        data = _within_axis(layout.table).flipped
        data = without_summaries(data.flipped).flipped
        if options.column is None or layout.layout == "rows":
            data = data.without(
                np.isnan(data.values).all(axis=0) & (not np.isnan(data.values).all()) & (kind == "spectrum"),
                "empty",
            )
            data = only_spectra(without_summaries(data), kind)
        found.append(replace(layout, table=linear(data).flipped))
    return found


def own_axis(table: Table) -> tuple[Floats | None, str]:
    """The labels of the columns as bands, with their title. Column numbers are no bands."""
    side = table.columns
    if (
        side.positions is None
        or not (known := np.isfinite(side.positions)).any()
        or counts(side.positions[known])
    ):
        return None, ""
    worded = side.numbers is None and unit_in(side.headings[np.argmax(known)])
    stated = "" if unit_in(side.title) else table.stated.get("x", "")
    return side.positions, worded or (
        f"{side.title} ({stated})" if names_axis(side.title) and unit_in(stated) else stated or side.title
    )


def _by_axis(table: Table) -> list[Table]:
    """A table for each axis that is followed by data, down to where that axis ends."""
    axes = np.array([names_axis(name) for name in table.columns.headings])
    if len(table.values) >= LONG_RUN and _in_order(table.values[:, 0]) and not axes.any():
        axes = (table.values == table.values[:, :1]).all(axis=0)
    starts = np.flatnonzero(axes & ~np.roll(axes, 1) & (np.cumsum(~axes[::-1])[::-1] > 0))
    if len(starts) < 2:
        return [table]
    parts = [table.take(columns).flipped for columns in np.split(np.arange(len(axes)), starts[1:])]
    return [part.take(~np.isnan(part.values).all(axis=0)).flipped for part in parts]


def _in_order(line: Floats) -> bool:
    """Whether the numbers could be bands: positive, and in order but for a few repeats or overlaps."""
    line = line[np.isfinite(line)]
    if len(line) < 2 or line.min() <= 0 or line.max() / _WIDEST_RATIO > line.min():
        return False
    return bool(np.sum(np.diff(line) * np.sign(line[-1] - line[0]) <= 0) <= len(line) // LONG_RUN)


def _layout(
    table: Table, kind: str, given: Given, options: Options, grid: SpectralAxis | None, channels: int | None
) -> Layout:
    def width(layout: Layout) -> int:
        return layout.table.values.shape[1]

    every = [layout for layout in layouts(table, options, _in_order) if width(layout) > 1]
    axes = {layout: axis for layout in every if (axis := own_axis(layout.table))[0] is not None}
    values = {layout: line[np.isfinite(line)] for layout, (line, _) in axes.items() if line is not None}
    titled = [
        layout
        for layout in axes
        if names_axis(layout.table.columns.title) or (layout.layout == "columns" and "x" in table.stated)
    ]
    plain = [each for each in axes if _in_order(values[each]) and not band_in(each.table.columns.title)]
    if options.unit is not None:  # A rising curve from 0 to 1 is no axis in nm.
        plain = [
            each
            for each in plain
            if axes[each][1]
            or SpectralAxis.in_units(values[each][[0, -1]] * [1, 1 + 1e-9], options.unit).nm.max()
            > _SHORTEST_NM
        ]
    # Across a few columns, falling numbers are chance; and `LED 450 nm` is a band only if nothing longer is.
    longest = max(map(width, plain), default=0)
    worded = [layout for layout in axes if layout.table.columns.numbers is None and width(layout) >= longest]
    plain = [
        each
        for each in plain
        if each.table.columns.numbers is not None and width(each) >= min(longest - 1, LONG_RUN)
    ]
    # A corner that continues the axis is its first band, whatever stands beside it.
    plain = [
        each
        for each in plain
        if width(each) == max(width(other) for other in plain if other.layout == each.layout)
    ]
    bare = [layout for layout in layouts(table, options) if width(layout) > 1]
    if titled or worded:
        # A title in the corner heads the column below it, unless the row beside it is longer.
        fitting = preferring(
            titled or worded,
            plain.__contains__,
            lambda each: width(each) > len(each.table.values) and each.layout == "columns",
        )
    elif given.values is not None:
        fitting = [layout for layout in plain if agrees(values[layout], given.values)]
        if not fitting and isinstance(given.values, slice):
            # Nothing in the file gives the length of a range, so the readings do, or the usual wide matrix.
            fitting = [layout for layout in bare if len(layout.table.values) == channels]
            wide = [each for each in bare if each.layout == "rows" and len(each.table.values) < width(each)]
            fitting = (
                fitting
                or [
                    each
                    for each in bare
                    if each in axes and each.layout == "columns" and width(each) >= LONG_RUN
                ]
                or wide
                or bare
            )
        elif not fitting:
            fitting = [layout for layout in bare if width(layout) == len(given.values)]
    elif grid is not None:
        reaching = [layout for layout in plain if only_unit(values[layout], None, grid)]
        on_grid = [layout for layout in every if width(layout) == len(grid) and layout not in axes]
        # A rising reflectance could pass for an axis in um, so the user must tell such a line from data.
        sure = [
            layout
            for layout in reaching
            if options.unit
            or agrees(values[layout], grid.values)
            or agrees(values[layout] * 1e3, grid.values)
            or values[layout].max() > max(2 * np.fmax.reduce(layout.table.values, axis=None), _SHORTEST_NM)
        ]
        fitting = (
            sure
            or [each for each in reaching if not on_grid or width(each) >= min(LONG_RUN, len(grid))] + on_grid
            or plain
        )
    else:
        fitting = plain
    if fitting:
        return only(fitting, _EACH[kind], options)
    if any(line.min() < 0 < line.max() and len(line) >= LONG_RUN for line in values.values()):
        raise InputError(
            "its axis passes through zero: Raman shifts are not absolute wavenumbers, so convert them"
        )
    size = " x ".join(map(str, table.values.shape))
    if given.values is not None:
        raise InputError(f"its {size} table does not fit {options.flag('axis', str(options.axis))}")
    raise InputError(
        f"no spectral axis was found in its {size} table: give {options.flag('axis', 'START:STOP', 'FILE')}"
    )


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
