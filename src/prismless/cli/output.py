"""What a command puts out: notes and progress on stderr, tables, figures, and a check of its files' names."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prismless.errors import InputError, listening

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = 40
_PLOTS = (".png", ".pdf", ".svg")
# Takes the module report.plots, which is slow to import, and returns a figure.
Drawing = Callable[[Any], Any]


def note(text: str) -> None:
    print(text, file=sys.stderr)


@contextmanager
def showing_warnings() -> Iterator[None]:
    """Each warning about an input as one line, once."""
    shown: list[str] = []

    def show(text: str) -> None:
        if not any(line.endswith(text) for line in shown[-100:]):
            shown.append(text)
            note(f"warning: {' '.join(text.splitlines())}")

    with listening(show):
        yield


@contextmanager
def progress_bars() -> Iterator[Callable[[str, float], None]]:
    """A Progress that draws a bar for each step, on a terminal."""
    if not sys.stderr.isatty():
        yield lambda step, fraction: None
        return
    from rich.console import Console
    from rich.progress import Progress, TaskID

    tasks: dict[str, TaskID] = {}
    with Progress(console=Console(stderr=True), transient=True) as bars:

        def advance(step: str, fraction: float) -> None:
            if step not in tasks:
                tasks[step] = bars.add_task(step, total=1)
            bars.update(tasks[step], completed=fraction)

        yield advance


def show_table(table: pd.DataFrame) -> None:
    """The first rows, on stdout."""
    first = table.head(_MOST_ROWS)
    # pandas writes a missing flag as <NA>, whatever na_rep says.
    first = first.assign(
        **{name: first[name].astype("string").fillna("-") for name in first.select_dtypes("boolean")}
    )
    print(first.to_string(index=False, float_format="{:.4g}".format, na_rep="-"))
    if len(table) > _MOST_ROWS:
        print(f"and {len(table) - _MOST_ROWS:,} more rows")


def save_table(table: pd.DataFrame, path: Path) -> None:
    import pandas as pd

    from prismless.files.writers import as_text, write_table

    texts = [name for name in table if pd.api.types.is_string_dtype(table[name])]
    write_table(table.assign(**{name: table[name].map(as_text) for name in texts}), path)
    note(f"wrote {path}")


def check_files(
    output: Path | None,
    endings: tuple[str, ...],
    plot: Path | None,
    sources: Iterable[Any],
    axes: list[str] | None,
    *more: Path,
) -> None:
    """Refuse outputs that cannot be written, or that would replace an input, before any work is done.

    `axes` are the values of --axis, which may name files too.
    """
    from prismless.files.formats.envi import envi_data, envi_header
    from prismless.files.sources import files_in
    from prismless.files.writers import check_outputs

    for path, allowed in ((output, endings), (plot, _PLOTS)):
        if path is not None and path.suffix.lower() not in allowed:
            raise InputError(f"{path}: the name must end in {' or '.join(allowed)}")
    axes = [part for value in axes or () for part in (value, value.partition("=")[2]) if part]
    with listening(lambda text: None):  # Reading the files gives these warnings.
        files = [file for source in sources if source for file in files_in(source)]
    headers = list(filter(None, map(envi_header, files)))
    check_outputs([output, plot, *more], [*files, *headers, *map(envi_data, headers), *axes])


def save_plot(path: Path | None, drawing: Drawing) -> None:
    if path is not None:
        from prismless.report import plots

        plots.save(drawing(plots), path)
        note(f"wrote {path}")
