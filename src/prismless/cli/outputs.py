"""The files that a command writes: checking their names before any work, and saving figures."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from prismless.cli.options import Reading
from prismless.cli.terminal import note
from prismless.errors import InputError, listening
from prismless.files.sources import files_in
from prismless.files.writers import check_outputs

_PLOTS = (".png", ".pdf", ".svg")
# Takes the module report.plots, which is slow to import, and returns a figure.
Drawing = Callable[[Any], Any]


def check_files(
    output: Path | None,
    endings: tuple[str, ...],
    plot: Path | None,
    sources: Iterable[Any],
    reading: Reading,
    *more: Path,
) -> None:
    """Refuse outputs that cannot be written, or that would replace an input, before any work is done."""
    for path, allowed in ((output, endings), (plot, _PLOTS)):
        if path is not None and path.suffix.lower() not in allowed:
            raise InputError(f"{path}: the name must end in {' or '.join(allowed)}")
    axes = [part for value in reading.axis or () for part in (value, value.partition("=")[2]) if part]
    with listening(lambda text: None):  # Reading the files gives these warnings.
        files = [file for source in sources if source for file in files_in(source)]
    check_outputs([output, plot, *more], [*files, *axes])


def save_plot(path: Path | None, drawing: Drawing) -> None:
    if path is not None:
        from prismless.report import plots

        plots.save(drawing(plots), path)
        note(f"wrote {path}")
