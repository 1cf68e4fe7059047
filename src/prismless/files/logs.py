"""A serial log, read a line at a time by the rules for a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.types import Floats
from prismless.errors import InputError, brief, warn
from prismless.files.options import DEFAULTS, Options
from prismless.files.tables.cells import LARGEST, is_number, number
from prismless.files.tables.channels import channel_table
from prismless.files.tables.lines import pairs_in, separator_of, split, unwrapped
from prismless.files.tables.table import Side, Table
from prismless.instruments.readings import channel_order


@dataclass(frozen=True)
class Entry:
    """One reading in the instrument's order of channels. Its signal is `(values - dark) / exposure`."""

    name: str | None
    values: Floats
    exposure: float


@dataclass(frozen=True)
class _Fields:
    """Which fields of a line are the channels, the name and the exposure settings."""

    count: int
    channels: NDArray[np.intp]
    name: int | None
    settings: dict[str, int]


class LogReader:
    """Keeps the header and the layout of the lines that it has read."""

    def __init__(
        self, channels: int, labels: NDArray[Any] | None = None, options: Options = DEFAULTS
    ) -> None:
        self._channels, self._options = (
            channels,
            options.model_copy(update={"layout": "rows", "header": False}),
        )
        self._labels = None if options.ignore_labels else labels
        self._header: tuple[str, ...] = ()
        self._separator: str | None = None
        self._fields: _Fields | None = None
        self._settings: dict[str, float] = {}
        self._lines = 0

    def read(self, text: str) -> Entry | None:
        """The reading on a line; None for a header, a message or a blank. A bad line raises InputError."""
        self._lines += 1
        stamp, line = unwrapped(text)
        if self._lines <= self._options.skip or not line.strip():
            return None
        names, cells = pairs_in(line)
        if not names:
            separator = self._separator or separator_of([line], self._options)
            cells = [cell.strip() for cell in split(line.lstrip("# "), separator)]
            cells = cells[
                : max(
                    (at + 1 for at, cell in enumerate(cells) if cell or at < len(self._header or cells[:-1])),
                    default=0,
                )
            ]
        found = sum(map(is_number, cells))
        if not found or line.startswith("#"):
            self._note_header(line)
            return None
        if 2 * found < self._channels and not is_number(cells[0]) and not names:
            return None
        if names and names != self._header and self._fields is not None:
            raise InputError(f"its names, {brief(names, 4)}, are not those of the lines before")
        decimal = self._options.decimal or (
            "comma" if any("," in cell and "." not in cell for cell in cells) else "point"
        )
        parsed = [number(cell, decimal) for cell in cells]
        if self._fields is None:
            self._fields = self._find_fields(names or self._header, cells, parsed)
            self._header, self._separator = names or self._header, None if names else separator
        if len(cells) != self._fields.count:
            raise InputError(f"it has {len(cells)} of {self._fields.count} fields")
        values, name = np.array(parsed, dtype=float), self._fields.name
        values[np.abs(values) >= LARGEST] = np.nan
        exposure = self._exposure({name: values[at] for name, at in self._fields.settings.items()})
        return Entry(stamp or None if name is None else cells[name], values[self._fields.channels], exposure)

    def _note_header(self, line: str) -> None:
        rows = [
            [cell.strip() for cell in split(line.lstrip("# "), mark) if cell.strip()] for mark in "\t;,| "
        ]
        names = next((tuple(row) for row in rows if len(row) >= self._channels), ())
        # A sentence splits at its spaces too, so it heads the lines only if they are split so.
        if names and names != self._header and (self._fields is None or len(names) == self._fields.count):
            self._header, self._fields = names, None

    def _find_fields(self, names: tuple[str, ...], cells: list[str], parsed: list[float | None]) -> _Fields:
        """Reads a table of one row whose values are the numbers of their own fields."""
        if len(names) == len(cells) - 1 and parsed[0] is None:
            names = ("", *names)
        if names and len(names) != len(cells):
            raise InputError(f"it has {len(cells)} of {len(names)} fields")
        places = np.flatnonzero([value is not None for value in parsed])
        columns = Side("column", places + 1, np.array(names)[places] if names else None)
        table = Table(places[None] * 1.0, np.full((1, len(places)), ""), Side("line", np.array([1])), columns)
        table, settings = channel_table(table, self._channels, self._options, self._labels)
        if missing := set(self._options.exposure_names) - settings.keys():
            raise InputError(f"it has no exposure column {missing.pop()!r}")
        for remark in table.remarks:
            warn(remark)
        channels = table.columns.places - 1
        if table.columns.labels is not None and self._labels is not None:
            channels = channels[channel_order(table.columns.labels, self._labels, "the lines")]
        worded = [at for at, value in enumerate(parsed) if value is None]
        name = worded[0] if worded else None if table.rows.numbers is None else int(table.rows.numbers[0])
        return _Fields(len(cells), channels, name, {key: int(value[0]) for key, value in settings.items()})

    def _exposure(self, settings: dict[str, float]) -> float:
        self._settings = self._settings or settings
        if self._options.exposure is None and settings != self._settings:
            names = ",".join(settings)
            raise InputError(f"{names} changed: give --exposure {names} to divide by it, or --exposure none")
        exposure = float(np.prod([settings[name] for name in self._options.exposure_names]))
        if not 0 < exposure < np.inf:
            raise InputError(f"its exposure is {exposure:g}")
        return exposure
