"""Readings in a table: which lines are the channels, and what the exposure of each reading was."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.labels import among, counts, numbered, order_of
from prismless.errors import InputError, brief
from prismless.files.options import Options
from prismless.files.tables.columns import (
    linear,
    selected,
    without_meanings,
    without_summaries,
)
from prismless.files.tables.layout import Layout, layouts, only_layout, preferring
from prismless.files.tables.names import meaning, names_axis, word
from prismless.files.tables.settings import overridden
from prismless.files.tables.table import Side, Table
from prismless.instruments.instrument import MAX_CHANNELS

_A_READING = re.compile(r"(run|sample|scan|frame|reading|meas[a-z]*)[\W_]*\d+|\d+[-/:]\d+[-/:].*", re.I)
# Sensors whose channels have names of their own have few, and each name is compared with each label.
_MOST_NAMES = 256


def channel_table(table: Table, channels: int | None, options: Options, known: NDArray[Any] | None) -> Table:
    """The readings as (sample, channel), with their settings in `rows.settings`."""
    known = None if known is None or counts(known) else known
    if table.is_log:
        options = options.model_copy(update={"layout": "rows", "header": False})
    elif setting_columns(table, options):
        options = options.model_copy(update={"layout": options.layout or "rows"})
    table = _with_settings_aside(table, setting_columns(table, options))
    # A row may hold a setting too, unless the rows are readings and one is called `long exposure`.
    across = setting_columns(table.flipped, options, by_number=False)
    if len(table.values) - len(across) == channels or set(across.values()) & set(options.exposure_names):
        table = _with_settings_aside(table.flipped, across).flipped
    table = selected(table, options.column) if options.column else table

    def is_known(labels: NDArray[Any] | None) -> bool:
        if known is None or labels is None or len(labels) != len(known):
            return False
        return order_of(labels, known) is not None

    every = list(layouts(table, options, is_known))
    every = [replace(each, table=_channels(each.table, options, known)) for each in every]
    fitting = [each for each in every if is_known(each.table.columns.labels)]
    fitting = preferring(fitting, lambda each: each.layout == "columns" or not each.labels)
    turned_or_not, every = every, preferring(every, lambda each: not _is_turned(each.table, known))
    is_whole_scan = options.role == "scan" and not options.is_one_of_several
    if channels is None:
        # In a scan's one file, the wavelengths label the readings, even if there is only one channel.
        steps = [each for each in turned_or_not if _has_steps(each)] if is_whole_scan else []
        fitting = preferring(steps, lambda each: each.layout == "rows", lambda each: each.header)
        fitting = fitting or preferring(
            every, lambda each: each.width > 1, lambda each: each.layout == "rows"
        )
    fitting = fitting or [each for each in every if each.width == channels]
    if not fitting:
        _refuse_repeated_channels(table, known, options)
        raise _misfit(every[0] if every else Layout(table, "rows", False, False), channels, options)
    layout = only_layout(fitting, "reading", options)
    found = linear(layout.table)
    turned = layout.layout != (options.layout or "rows") and len(found.values) > 1
    if turned and not is_whole_scan and not _is_turned(found.flipped, known):
        found = found.remarking("took each column as a reading, since only the rows fit the channels")
    if options.role == "scan" and found.columns.names is not None and not numbered(found.columns.names):
        channel = "channels" if found.values.shape[1] > 1 else "channel"
        found = found.remarking(f"took {brief(found.columns.headings)} as the {channel}")
    if (gap := found.first_gap()) and "no value" in gap:
        found = found.remarking(gap)
    unnamed = found.rows.word == "line" and found.columns.labels is None and not is_whole_scan
    if unnamed and found.rows.numbers is not None:
        found = found.remarking("took the first number on each line as its name")
    # A header above a column of channels holds for all of them, unless a message between them changes it.
    general = {
        name: np.full(len(found.values), np.nan if np.ptp(values) else values[0])
        for name, values in found.columns.settings.items()
    }
    return replace(found, rows=replace(found.rows, settings=overridden(general, found.rows.settings)))


def setting_columns(table: Table, options: Options, by_number: bool = True) -> dict[int, str]:
    """The columns that hold exposure times or gains, by their headings or by the option, with their names."""
    headings, places = table.columns.headings, list(map(str, table.columns.places)) * by_number
    found = {at: name for at, name in enumerate(headings) if meaning(name) == "exposure"}
    for name in options.exposure_names:
        found |= {each.index(name): name for each in (places, headings) if name in each}
    return found if len(found) < len(headings) else {}


def _with_settings_aside(table: Table, columns: dict[int, str]) -> Table:
    if not columns:
        return table
    own = {name: table.values[:, at] for at, name in columns.items()}
    table = replace(table, rows=replace(table.rows, settings=overridden(table.rows.settings, own)))
    return table.take(np.delete(np.arange(table.values.shape[1]), list(columns)))


def _channels(table: Table, options: Options, known: NDArray[Any] | None) -> Table:
    readings, names = without_summaries(table.flipped), table.columns.names
    across = readings.columns.word == "column" and not options.column
    table = (without_meanings(readings, "deviation") if across else readings).flipped
    if known is not None and names is not None and len(names) >= len(known):
        for spelled in (names, respelled(names, known)):
            kept = among(spelled, known)
            if order_of(spelled[kept], known) is not None:
                table = replace(table, columns=replace(table.columns, names=spelled))
                return table.without(~kept, "not channels of the matrix")
    spare = ["deviation", "status", *["monitor"] * (options.role == "scan")]
    return table if options.column else without_meanings(without_summaries(table), *spare)


def _has_steps(layout: Layout) -> bool:
    """Whether the rows are labelled by wavelengths, with a title or by their unit."""
    rows = layout.table.rows
    if rows.positions is None or layout.table.values.shape[0] < 2:
        return False
    bare = rows.word == "line" and not rows.title and not counts(rows.positions)
    return names_axis(rows.title) or rows.numbers is None or bare


def respelled(names: NDArray[Any], known: NDArray[Any]) -> NDArray[Any]:
    """With each name, such as `ADC0/F1 415nm` or `sensor.box_f1`, as the one known label in it."""

    def words(name: object) -> str:
        text = " ".join(re.split(r"[\W_]+", str(name)[:80].lower()))
        return re.sub("near (ir|infrared)", "nir", f" {text.strip()} ")

    if len(names) > _MOST_NAMES or known.dtype.kind in "fiu":
        return names
    labels = {words(label): str(label) for label in known.tolist()}
    found = [[label for key, label in labels.items() if key in each] for each in map(words, names.tolist())]
    return np.array(
        [each[0] if len(each) == 1 else name for name, each in zip(names.tolist(), found, strict=True)]
    )


def _refuse_repeated_channels(table: Table, known: NDArray[Any] | None, options: Options) -> None:
    """A chip that is read in two passes gives some channels twice."""
    if known is None or table.columns.names is None or table.columns.word != "column":
        return
    names = respelled(table.columns.names, known).tolist()
    last = {name: place for name, place in zip(names, table.columns.places, strict=True) if name in known}
    if len(last) == len(known) and (repeated := [name for name in last if names.count(name) > 1]):
        flag = options.flag("column", ",".join(map(str, sorted(last.values()))))
        raise InputError(f"it has {' and '.join(repeated)} more than once: {flag} takes the last of each")


def _is_turned(table: Table, known: NDArray[Any] | None) -> bool:
    """Whether the labels say that the rows are the channels, or that the columns are the readings."""

    def channels_by_name(side: Side) -> int:
        names = np.array(side.headings[:MAX_CHANNELS])
        ours = numbered(names) or (known is not None and bool(among(names, known).any()))
        return ours - all(map(_A_READING.fullmatch, side.headings))

    def channels_by_title(side: Side, other: Side) -> int:
        # A title in the corner heads the first column, but could head a row of numbers too.
        heads = other.numbers is None and (side.numbers if side.word == "column" else side.labels) is not None
        kind = {"sample": "sample", "voltage": "sweep"}.get(word(side.title)) or meaning(side.title)
        return heads * ((kind in ("channel", "sweep")) - (kind == "sample"))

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
