"""The arguments of `inspect`."""

from typing import Annotated

import typer

from prismless.cli.options import Offset, Plot, Reading, Response, Table, option, with_groups


@with_groups
def inspect(
    response: Annotated[
        list[str],
        typer.Argument(metavar="RESPONSE", help="A response matrix, a model, or thin_film or sfpi."),
    ],
    output: Table = None,
    plot: Plot = None,
    snr_db: Annotated[
        list[float] | None,
        option("A signal-to-noise ratio to report on.", metavar="DB", show_default="20, 30, 40, 50 and 60"),
    ] = None,
    offset: Offset = False,
    *,
    reading: Reading,
) -> None:
    """Print an instrument's range, channels and resolution.

    prismless inspect response.csv --plot datasheet.png
    """
    from prismless.cli.commands.inspect import run

    run(Response(response, offset), snr_db, output, plot, reading)
