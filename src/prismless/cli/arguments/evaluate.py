"""The arguments of `evaluate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from prismless.cli.options import Each, Plot, Reading, Table, option, with_groups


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
    from prismless.cli.commands.evaluate import run

    run(spectra, references or [], lines or [], scale == "free", shift, output, plot, reading)
