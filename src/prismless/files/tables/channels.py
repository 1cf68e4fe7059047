"""Readings in a table: which lines are the channels, and what the exposure of each reading was."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.labels import among, counts, numbered, order_of
from prismless.arrays.types import Floats
from prismless.errors import InputError
from prismless.files.options import Options
from prismless.files.tables.cells import number
from prismless.files.tables.columns import (
    linear,
    named_columns,
    selected,
    without_meanings,
    without_summaries,
)
from prismless.files.tables.layout import Layout, layouts, only_layout, preferring
from prismless.files.tables.names import meaning
from prismless.files.tables.table import Side, Table
from prismless.instruments.instrument import MAX_CHANNELS

_A_READING = re.compile(r"(run|sample|scan|frame|reading|meas[a-z]*)[\W_]*\d+|\d+[-/:]\d+[-/:].*", re.I)


def channel_table(
    table: Table, channels: int | None, options: Options, known: NDArray[Any] | None
) -> tuple[Table, dict[str, Floats]]:
    """The readings as (sample, channel), and each one's exposure settings by name."""
    if "changed" in table.stated and options.exposure != "none":
        raise InputError(f"{table.stated['changed']}: split the log there, or give --exposure none")
    known = None if known is None or counts(known) else known
    table, settings = _without_exposure(table, options, channels)
    if any(side.word == table.rows.word for side, _ in settings.values()):
        options = options.model_copy(update={"layout": options.layout or "rows"})
    table = selected(table, options.column) if options.column else table

    def is_known(labels: NDArray[Any] | None) -> bool:
        if known is None or labels is None or len(labels) != len(known):
            return False
        return order_of(labels, known) is not None

    every = list(layouts(table, options, is_known))
    every = [replace(each, table=_channels(each.table, options, known)) for each in every]
    fitting = [each for each in every if is_known(each.table.columns.labels)]
    fitting = preferring(fitting, lambda each: each.layout == "columns" or not each.labels)
    every = preferring(every, lambda each: not _is_turned(each.table, known))
    if channels is None:
        fitting = preferring(every, lambda each: each.width > 1, lambda each: each.layout == "rows")
    fitting = fitting or [each for each in every if each.width == channels]
    if not fitting:
        raise _misfit(every[0] if every else Layout(table, "rows", False, False), channels, options)
    layout = only_layout(fitting, "reading", options)
    found = linear(layout.table)
    turned = layout.layout != (options.layout or "rows") and len(found.values) > 1
    if turned and not _is_turned(found.flipped, known):
        found = found.remarking("took each column as a reading, since only the rows fit the channels")
    if (gap := found.first_gap()) and "no value" in gap:
        found = found.remarking(gap)
    exposures = {}
    for name, text in table.stated.items():
        if meaning(name) == "exposure" and (value := number(text.replace(",", "."))):
            exposures[name] = np.full(len(found.values), value)
    for name, (side, line) in settings.items():
        if side.word == found.rows.word:
            exposures[name] = line[np.searchsorted(side.places, found.rows.places)]
    return found, exposures


def _without_exposure(
    table: Table, options: Options, channels: int | None
) -> tuple[Table, dict[str, tuple[Side, Floats]]]:
    """Takes out the columns, or else rows, that hold exposure settings by their names or by the option."""
    settings: dict[str, tuple[Side, Floats]] = {}
    for turn in (False, True):
        side = table.flipped if turn else table
        names = {at: name for at, name in enumerate(side.columns.headings) if meaning(name) == "exposure"}
        if turn and side.values.shape[1] - len(names) != channels:
            names = {}  # The rows are readings, and one may be called `long exposure`.
        for name in options.exposure_names:
            if name in side.columns.headings or (not turn and name in map(str, side.columns.places)):
                names[named_columns(side, name)[0]] = name
        settings |= {name: (side.rows, side.values[:, at]) for at, name in names.items()}
        spare = np.isin(np.arange(side.values.shape[1]), list(names)) & (len(names) < side.values.shape[1])
        used = np.isin(np.arange(len(spare)), [at for at in names if names[at] in options.exposure_names])
        side = side.take(~(spare & used)).without(spare[~(spare & used)], "exposure settings")
        table = side.flipped if turn else side
    return table, settings


def _channels(table: Table, options: Options, known: NDArray[Any] | None) -> Table:
    readings, names = without_summaries(table.flipped), table.columns.names
    across = readings.columns.word == "column" and not options.column
    table = (without_meanings(readings, "deviation") if across else readings).flipped
    if known is not None and names is not None:
        kept = among(names, known)
        if order_of(names[kept], known) is not None:
            return table.without(~kept, "not channels of the matrix")
    return table if options.column else without_meanings(without_summaries(table), "deviation", "status")


def _is_turned(table: Table, known: NDArray[Any] | None) -> bool:
    """Whether the labels say that the rows are the channels, or that the columns are the readings."""

    def channels_by_name(side: Side) -> int:
        names = np.array(side.headings[:MAX_CHANNELS])
        ours = numbered(names) or (known is not None and bool(among(names, known).any()))
        return ours - all(map(_A_READING.fullmatch, side.headings))

    def channels_by_title(side: Side, other: Side) -> int:
        # A title in the corner heads the first column, but could head a row of numbers too.
        heads = other.numbers is None and (side.numbers if side.word == "column" else side.labels) is not None
        kind = "sample" if side.title.lower() == "sample" else meaning(side.title)
        return heads * ((kind == "channel") - (kind == "sample"))

    rows, columns = table.rows, table.columns
    by_name = channels_by_name(rows) - channels_by_name(columns)
    return (by_name or channels_by_title(rows, columns) - channels_by_title(columns, rows)) > 0


def _misfit(layout: Layout, channels: int | None, options: Options) -> InputError:
    hint = (
        f"{options.flag('column', 'NUMBERS')} picks columns, and {options.flag('header', 'yes')} or "
        f"{options.flag('labels', 'yes')} sets the first row or column aside"
    )
    if len(layout.table.values) == channels and options.layout is None:
        other = "columns" if layout.layout == "rows" else "rows"
        hint = f"if it is the other way round, give {options.flag('layout', other)}"
    return InputError(
        f"its {layout.size} table of data does not fit an instrument with {channels} channels; {hint}"
    )
