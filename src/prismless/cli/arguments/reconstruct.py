"""The arguments of `reconstruct`."""

from pathlib import Path
from typing import Annotated

import typer

from prismless.cli.options import Fitting, Plot, Reading, Response, option, with_groups
from prismless.cli.reconstruct_options import Raw, Results


@with_groups
def reconstruct(
    readings: Annotated[
        list[str],
        typer.Argument(
            metavar="READINGS",
            help="Tables, logs or cubes of readings; a folder or a pattern; or - for a stream on stdin.",
        ),
    ],
    output: Annotated[
        Path,
        option("The spectra: .nc, .csv, or - for stdout.", "--output", "-o", metavar="FILE"),
    ],
    *,
    instrument: Response,
    model: Annotated[
        Path | None, option("A model from `prismless fit`, in place of --response.", metavar="FILE")
    ] = None,
    plot: Plot = None,
    results: Results,
    scheduler: Annotated[
        str | None, option("A dask.distributed scheduler, for cubes.", metavar="ADDRESS")
    ] = None,
    raw: Raw,
    fitting: Fitting,
    reading: Reading,
) -> None:
    """Turn readings into spectra.

    prismless reconstruct readings.csv --response response.csv -o spectra.csv --plot spectra.png
    """
    from prismless.cli.commands.reconstruct import Files, run

    run(Files(readings, model, output, plot), instrument, raw, results, fitting, reading, scheduler)
