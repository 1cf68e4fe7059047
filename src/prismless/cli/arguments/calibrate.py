"""The arguments of `calibrate`."""

from pathlib import Path
from typing import Annotated, Literal

from prismless.cli.options import Output, Plot, Reading, Response, option, with_groups


@with_groups
def calibrate(
    output: Output,
    spectra: Annotated[str, option("Reference spectra, or a netCDF file of pairs.", metavar="FILE")],
    instrument: Response,
    measurements: Annotated[
        Path | None, option("The readings of those spectra, unless their file holds them.", metavar="FILE")
    ] = None,
    fit: Annotated[
        Literal["auto", "response", "matrix", "blend"],
        option("What to fit: the sensor's response under the given matrix, the whole matrix, or a blend."),
    ] = "auto",
    plot: Plot = None,
    *,
    reading: Reading,
) -> None:
    """Correct an instrument from known spectra and readings.

    prismless calibrate --response sfpi --spectra pairs.nc -o camera.nc --plot matrix.png
    """
    from prismless.cli.commands.calibrate import run

    run(output, plot, spectra, measurements, fit, instrument, reading)
