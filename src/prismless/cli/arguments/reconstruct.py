"""The arguments of `reconstruct`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from prismless.cli.options import Each, Fitting, Plot, Reading, Response, option, paths, with_groups


@dataclass(frozen=True)
class Raw:
    reference: Annotated[
        Each, paths("Readings of the lamp or a white tile. Spectra are divided by its spectrum.")
    ] = None
    saturation: Annotated[
        float | None, option("Ignore channels that read this or more.", metavar="LEVEL")
    ] = None
    noise_std: Annotated[
        float | None, option("A channel's noise, in the readings' units.", metavar="STD", min=0)
    ] = None


@dataclass(frozen=True)
class Results:
    intervals: Annotated[bool, option("Add the 95% intervals to CSV output.", "--intervals")] = False
    draws: Annotated[
        int, option("Keep so many draws from each posterior in a .nc file.", min=0, max=10_000, metavar="N")
    ] = 0
    colour: Annotated[
        bool, option("Add colour values and light levels, with intervals.", "--colour", "--color")
    ] = False
    spectrum_units: Annotated[
        str | None,
        option("Of a calibrated device's spectra, such as W/m2/nm; or ratio.", metavar="UNITS"),
    ] = None


@with_groups
def reconstruct(
    readings: Annotated[
        list[str],
        typer.Argument(
            metavar="MEASUREMENTS...",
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
