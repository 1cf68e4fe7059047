"""The arguments of `evaluate`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from prismless.cli.options import Each, Plot, Reading, option, with_groups


class Scale(StrEnum):
    fixed = "fixed"
    free = "free"


@with_groups
def evaluate(
    spectra: Annotated[Path, typer.Argument(metavar="SPECTRA", help="What `reconstruct` wrote.")],
    references: Annotated[
        Each, typer.Argument(metavar="REFERENCES", help="A reference spectrometer's files of the same light.")
    ] = None,
    scale: Annotated[Scale, option("free fits a factor to each spectrum first.")] = Scale.fixed,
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
    output: Annotated[
        Path | None, option("Also write the table as .csv.", "--output", "-o", metavar="FILE")
    ] = None,
    plot: Plot = None,
    *,
    reading: Reading,
) -> None:
    """Score spectra against references, or against known lines.

    prismless evaluate spectra.nc references.csv --scale free --plot overlay.pdf
    """
    from prismless.cli.commands.evaluate import run

    run(spectra, references or [], lines or [], scale is Scale.free, shift, output, plot, reading)
