"""`prismless evaluate`."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from prismless.analysis.evaluation import compare, evaluate_lines
from prismless.analysis.metrics import free_scale
from prismless.analysis.resolution import smallest_resolved
from prismless.arrays.axis import SpectralAxis, axis_of
from prismless.cli import tables
from prismless.cli.inputs import Inputs
from prismless.cli.options import Reading
from prismless.cli.outputs import Drawing, check_files, save_plot
from prismless.cli.terminal import note
from prismless.errors import InputError
from prismless.files.results import read_result

# Beyond this factor, a difference of units is likelier than an error of the reconstruction.
_SUSPECT_FACTOR = 2.0

# A table, a line that sums it up, and its figure.
Outcome = tuple[pd.DataFrame, str, Drawing]


def run(
    spectra: Path,
    references: list[str],
    lines: list[str],
    free: bool,
    shift: float,
    output: Path | None,
    plot: Path | None,
    reading: Reading,
) -> None:
    if bool(references) == bool(lines):
        raise InputError("give either the references' files or --lines")
    if not np.isfinite(shift) or (shift and lines):
        raise InputError("--shift is a finite number that corrects the axis of reference files")
    check_files(output, (".csv",), plot, [spectra, references], reading)
    inputs = Inputs(reading, "references", axis_for="references")
    result = read_result(spectra, inputs.options("spectra"))
    if lines:
        table, summary, draw = _against_lines(result, lines)
    else:
        table, summary, draw = _against_references(result, inputs, references, free, shift)
    tables.show(table.reset_index())
    print(summary)
    if output is not None:
        tables.save(table.reset_index(), output)
    save_plot(plot, draw)


def _against_references(
    result: xr.Dataset, inputs: Inputs, files: list[str], free: bool, shift: float
) -> Outcome:
    references = inputs.spectra(files, None, role="references")
    own = axis_of(references)
    references = references.assign_coords(SpectralAxis(own.values + shift, own.kind).coords())
    comparison = compare(result, references, "free" if free else "fixed")
    if len(comparison.axis) < len(axis_of(result)):
        note(f"compared on the {comparison.axis} that both have")
    factor = np.median(free_scale(comparison.reference, comparison.spectrum))
    if factor > 0 and abs(np.log(factor)) > np.log(_SUSPECT_FACTOR):
        note(f"warning: the references are {factor:.3g} times the spectra; for other units give --scale free")
    table = comparison.table()
    means = table.filter(["relative_error", "angle_deg", "r2", "coverage"]).mean()
    summary = "mean: " + ", ".join(f"{name} {value:.4g}" for name, value in means.items())
    return table, summary, lambda plots: plots.overlay(comparison, table)


def _against_lines(result: xr.Dataset, lines: list[str]) -> Outcome:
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
    if np.isfinite(least):
        summary += f"; resolved from a spacing of {least:g} nm"
    spectra = result["spectrum"].values.reshape(-1, len(axis))
    shown = table.assign(lines=[" ".join(f"{each:.10g}" for each in row) for row in table["lines"]])
    return shown, summary, lambda plots: plots.lines(axis, spectra, table)
