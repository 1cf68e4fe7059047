"""Choosing the layout in which a table has its bands along each row."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.types import Floats
from prismless.errors import InputError
from prismless.files.axes import only_unit, own_axis
from prismless.files.layout import LONG_RUN, Layout, layouts, only
from prismless.files.names import names_axis, names_labels
from prismless.files.options import Options
from prismless.files.table import Table, monotonic

_EACH = {"response": "channel", "spectrum": "spectrum"}
_WIDEST_RATIO = 100
_SHORTEST_NM = 10


def choose_layout(
    table: Table, kind: str, given: Floats | slice | None, options: Options, grid: SpectralAxis | None
) -> Layout:
    every = list(layouts(table, options, has_axis=given is None and options.unit is not None))
    possible = [layout for layout in every if layout.values.shape[1] > 1]
    axes = {layout: axis for layout in possible if (axis := own_axis(layout.across)[0]) is not None}
    plain = [layout for layout, axis in axes.items() if monotonic(axis) and axis.min() > 0]
    if options.unit is not None:
        # The unit may be meant for another file, and a rising curve from 0 to 1 is no axis in nm.
        in_nm = {layout: SpectralAxis.in_units(axes[layout], options.unit).nm for layout in plain}
        plain = [layout for layout in plain if layout.across.title or in_nm[layout].max() > _SHORTEST_NM]
    # The tail of a filter's curve is in order too, but spans decades.
    plain = _preferring(plain, lambda layout: axes[layout].max() < _WIDEST_RATIO * axes[layout].min())
    titled = [layout for layout in axes if layout.across.numeric and names_axis(layout.across.title)]
    # Names such as `LED 450 nm` are the axis only if no numbers on the other side could be.
    worded = [layout for layout in axes if not layout.across.numeric]
    longest = max((len(axes[layout]) for layout in plain), default=0)
    named = titled or [layout for layout in worded if len(axes[layout]) >= longest]
    named = _preferring(named, plain.__contains__)
    # Across a few columns, falling numbers are chance: `500, 1.5, 0.3` is not an axis.
    plain = [layout for layout in plain if len(axes[layout]) >= min(longest - 1, LONG_RUN)]
    plain = _preferring(plain, lambda layout: layout.across.numeric)
    if isinstance(given, slice):
        # Nothing but the labels gives the length of a range, so only the usual wide matrix is assumed.
        wide = [layout for layout in possible if len(layout.values) < layout.values.shape[1]]
        ends = [given.start, given.stop]
        same = [layout for layout in plain if np.allclose(axes[layout][[0, -1]], ends)]
        usual = [layout for layout in wide if layout.choices["layout"] == "rows"]
        fitting = same or named or usual or possible
    elif given is not None:
        fitting = [layout for layout in named or possible if layout.values.shape[1] == len(given)]
    else:
        fitting = named or (plain if grid is None else _for_grid(table, plain, options, grid))
        if options.unit is not None and len({layout.choices["layout"] for layout in fitting}) == 1:
            # The unit accounts for one doubtful row or column of labels, and not for a second.
            fitting = [layout for layout in fitting if _is_sure(layout, table, options)] or fitting
    if not fitting:
        size = " x ".join(map(str, table.values.shape))
        if given is not None and not isinstance(given, slice):
            raise InputError(f"its {size} table does not fit an axis of {len(given)} bands")
        raise InputError(
            f"no spectral axis was found in its {size} table: give "
            f"{options.flag('axis', 'START:STOP', 'FILE')}, or "
            f"{options.flag('unit', 'UNIT')} if the first row or column is the axis"
        )
    return only(_preferring(fitting, _is_usual), _EACH[kind], options)


def _for_grid(table: Table, plain: list[Layout], options: Options, grid: SpectralAxis) -> list[Layout]:
    """The layouts of a library whose axis has no title, or that has no axis and is on `grid` already."""

    def axis(layout: Layout) -> Floats:
        return np.sort(np.asarray(layout.across.values))

    on_grid = [layout for layout in layouts(table, options, True) if layout.values.shape[1] == len(grid)]
    numbered = [layout for layout in on_grid if layout.across.numeric]
    same = [layout for layout in numbered if np.allclose(axis(layout), np.sort(grid.values))]
    bare = [layout for layout in on_grid if own_axis(layout.across)[0] is None]
    plain = [layout for layout in plain if not bare or layout.values.shape[1] >= LONG_RUN]
    # A rising reflectance could pass for an axis in um, so the user must tell such a line from data.
    apart = [layout for layout in plain if axis(layout)[-1] > 2 * np.fmax.reduce(layout.values, axis=None)]
    reaching = [layout for layout in plain if only_unit(axis(layout), None, grid)]
    return same or apart or (reaching if reaching and options.unit else reaching + bare) or plain


def _preferring(fitting: list[Layout], *tests: Callable[[Layout], object]) -> list[Layout]:
    """The layouts that pass each test in turn. A test that none passes says nothing."""
    for test in tests:
        fitting = list(filter(test, fitting)) or fitting
    return fitting


def _is_usual(layout: Layout) -> bool:
    """Whether the corner's title heads the column below it, and the bands outnumber the rest."""
    title, (rows, bands) = layout.across.title, layout.values.shape
    downward = layout.choices["layout"] == "columns"
    return layout.across.numeric and names_labels(title) and names_axis(title) == downward and bands > rows


def _is_sure(layout: Layout, table: Table, options: Options) -> bool:
    """Whether the labels that are not the axis would be read this way without the unit's help."""
    along, other = ("header", "labels") if layout.choices["layout"] == "rows" else ("labels", "header")
    told = options.model_copy(update={along: True})
    return any(plain.choices[other] == layout.choices[other] for plain in layouts(table, told))
