"""The arguments of `inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from prismless.cli.options import Plot, Reading, Response, option, with_groups


@with_groups
def inspect(
    response: Annotated[
        list[str],
        typer.Argument(metavar="RESPONSE", help="A response matrix, a model, or thin_film or sfpi."),
    ],
    output: Annotated[
        Path | None, option("Also write the table as .csv.", "--output", "-o", metavar="FILE")
    ] = None,
    plot: Plot = None,
    snr_db: Annotated[
        list[float] | None,
        option("A signal-to-noise ratio to report on.", metavar="DB", show_default="20, 30, 40, 50 and 60"),
    ] = None,
    offset: Annotated[
        bool, option("Each reading has an unknown constant in all channels.", "--offset")
    ] = False,
    *,
    reading: Reading,
) -> None:
    """Print an instrument's datasheet: range, independent channels and resolution.

    prismless inspect response.csv --plot datasheet.png
    """
    from prismless.cli.commands.inspect import run

    run(Response(response, offset), snr_db, output, plot, reading)
