"""The arguments of `export`."""

from pathlib import Path
from typing import Annotated

import typer

from prismless.cli.options import Each, Reading, option, paths, with_groups


@with_groups
def export(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model from `prismless fit`.")],
    output: Annotated[Path, option("The file to write: .h, .mat or .csv.", "--output", "-o", metavar="FILE")],
    spectra: Annotated[Each, paths("Examples on which to follow a non-linear model, if not its own.")] = None,
    measurements: Annotated[Each, paths("Real readings of those examples.")] = None,
    snr_db: Annotated[
        float | None,
        option("The noise at which to follow it.", metavar="DB", show_default="the model's, else 40"),
    ] = None,
    *,
    reading: Reading,
) -> None:
    """Write a model as one matrix, for C, MATLAB or a spreadsheet.

    prismless export model.nc -o sensor.h
    """
    from prismless.cli.commands.export import run

    run(model, output, spectra, measurements, snr_db, reading)
