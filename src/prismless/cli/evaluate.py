"""`prismless evaluate`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from prismless.cli.options import Each, Plot, Reading, Table, option, with_groups
from prismless.cli.output import Drawing, check_files, note, save_plot, save_table, show_table
from prismless.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from prismless.arrays.axis import SpectralAxis
    from prismless.arrays.types import Floats

# Beyond this factor, a difference of units is likelier than an error of the reconstruction.
_SUSPECT_FACTOR = 2.0
# Fewer lasers are clearer in a panel each.
_FEWEST_OVERLAID = 4

# A table, a line that sums it up, and its figure.
Outcome = tuple["pd.DataFrame", str, Drawing]


@with_groups
def evaluate(
    spectra: Annotated[Path, typer.Argument(metavar="SPECTRA", help="What `reconstruct` wrote.")],
    references: Annotated[
        Each, typer.Argument(metavar="REFERENCES", help="A reference spectrometer's files of the same light.")
    ] = None,
    scale: Annotated[
        Literal["fixed", "free"], option("free fits a factor to each spectrum first.")
    ] = "fixed",
    shift: Annotated[
        float, option("Added to the references' axis, in its units, to correct it.", metavar="AMOUNT")
    ] = 0.0,
    lines: Annotated[
        Each,
        option(
            "Known lines in nm, in place of references. NAME is part of the spectrum's name.",
            metavar="[NAME=]NM,NM",
        ),
    ] = None,
    output: Table = None,
    plot: Plot = None,
    *,
    reading: Reading,
) -> None:
    """Score spectra against references, or against known lines.

    prismless evaluate spectra.nc references.csv --scale free --plot overlay.pdf
    """
    from prismless.cli.inputs import Inputs
    from prismless.files.results import read_result

    if bool(references) == bool(lines):
        raise InputError("give either the references' files or --lines")
    if not math.isfinite(shift) or (shift and lines):
        raise InputError("--shift is a finite number that corrects the axis of reference files")
    check_files(output, (".csv",), plot, [spectra, references], reading.axis)
    inputs = Inputs(reading, "references", axis_for="references")
    result = read_result(spectra, inputs.options("spectra"))
    if lines:
        table, summary, draw = _against_lines(result, lines)
    else:
        table, summary, draw = _against_references(
            result, inputs.spectra(references or [], None, role="references"), scale, shift
        )
    show_table(table.reset_index())
    print(summary)
    if output is not None:
        save_table(table.reset_index(), output)
    save_plot(plot, draw)


def _against_references(
    result: "xr.Dataset", references: "xr.Dataset", scale: Literal["fixed", "free"], shift: float
) -> Outcome:
    import numpy as np

    from prismless.analysis.evaluation import compare, laser_positions
    from prismless.analysis.metrics import free_scale
    from prismless.arrays.axis import SpectralAxis, axis_of

    own = axis_of(references)
    references = references.assign_coords(SpectralAxis(own.values + shift, own.kind).coords())
    comparison = compare(result, references, scale)
    if len(comparison.axis) < len(axis_of(result)):
        note(f"compared on the {comparison.axis} that both have")
    factor = np.median(free_scale(comparison.reference, comparison.spectrum))
    if factor > 0 and abs(math.log(factor)) > math.log(_SUSPECT_FACTOR):
        note(f"warning: the references are {factor:.3g} times the spectra; for other units give --scale free")
    table = comparison.table()
    means = table.filter(["relative_error", "angle_deg", "r2", "coverage"]).mean()
    summary = "mean: " + ", ".join(f"{name} {value:.4g}" for name, value in means.items())
    if len(table) >= _FEWEST_OVERLAID:
        positions = laser_positions(comparison.axis, comparison.reference)
        if positions is not None:
            return table, summary, _as_sweep(comparison.axis, comparison.spectrum, positions)
    return table, summary, lambda plots: plots.overlay(comparison, table)


def _against_lines(result: "xr.Dataset", lines: list[str]) -> Outcome:
    from prismless.analysis.evaluation import evaluate_lines
    from prismless.analysis.resolution import smallest_resolved
    from prismless.arrays.axis import SpectralAxis, axis_of

    known = {}
    for number, text in enumerate(lines):
        name, _, positions = text.rpartition("=")
        try:
            known[name or f"sample={number}"] = [float(part) for part in positions.split(",")]
        except ValueError:
            raise InputError(f"--lines {text}: give wavelengths in nm, such as 1559.9,1560.1") from None
    table, axis = evaluate_lines(result, known), axis_of(result)
    least = smallest_resolved(table["spacing"].to_numpy(), table["resolved"].to_numpy())
    summary = f"mean position error: {table['position_error'].mean():.3g} nm"
    if math.isfinite(least):
        summary += f"; resolved from a spacing of {least:g} nm"
    spectra = result["spectrum"].values.reshape(-1, len(axis))
    shown = table.assign(lines=[" ".join(f"{each:.10g}" for each in row) for row in table["lines"]])
    if len(table) >= _FEWEST_OVERLAID and all(len(row) == 1 for row in table["lines"]):
        return shown, summary, _as_sweep(SpectralAxis(axis.nm), spectra, table["lines"].str[0].to_numpy())
    return shown, summary, lambda plots: plots.lines(axis, spectra, table)


def _as_sweep(axis: "SpectralAxis", spectra: "Floats", positions: "Floats") -> Drawing:
    from prismless.analysis.evaluation import laser_sweep

    return lambda plots: plots.lasers(axis, spectra, laser_sweep(axis, spectra, positions))
