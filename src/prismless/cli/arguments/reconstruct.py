"""The arguments of `reconstruct`."""

from pathlib import Path
from typing import Annotated

import typer

from prismless.cli.options import Each, Fitting, Plot, Reading, Response, option, paths, with_groups


@with_groups
def reconstruct(
    readings: Annotated[
        list[str],
        typer.Argument(
            metavar="MEASUREMENTS...", help="Tables, logs or cubes of readings; or a folder or a pattern."
        ),
    ],
    output: Annotated[Path, option("The spectra: .nc or .csv.", "--output", "-o", metavar="FILE")],
    *,
    instrument: Response,
    model: Annotated[
        Path | None, option("A model from `prismless fit`, in place of --response.", metavar="FILE")
    ] = None,
    plot: Plot = None,
    intervals: Annotated[bool, option("Add the 95% intervals to a CSV file.", "--intervals")] = False,
    scheduler: Annotated[
        str | None, option("A dask.distributed scheduler, for cubes.", metavar="ADDRESS")
    ] = None,
    reference: Annotated[
        Each, paths("Readings of the lamp or a white tile. Spectra are divided by its spectrum.")
    ] = None,
    saturation: Annotated[
        float | None, option("Ignore channels that read this or more.", metavar="LEVEL")
    ] = None,
    noise_std: Annotated[
        float | None,
        option("A channel's noise, in the readings' units.", metavar="STD", min=0),
    ] = None,
    fitting: Fitting,
    reading: Reading,
) -> None:
    """Turn readings into spectra.

    prismless reconstruct readings.csv --response response.csv -o spectra.csv --plot spectra.png
    """
    from prismless.cli.commands.reconstruct import Files, run

    files = Files(readings, model, reference, output, plot)
    run(files, instrument, fitting, reading, saturation, noise_std, intervals, scheduler)
