"""`prismless export`."""

from pathlib import Path
from typing import Annotated

import typer

import prismless as pl
from prismless.cli.options import Each, Reading, option, paths, with_groups
from prismless.cli.output import check_files, note, progress_bars


@with_groups
def export(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model from `prismless fit`.")],
    output: Annotated[Path, option("The file to write: .h, .mat or .csv.", "--output", "-o", metavar="FILE")],
    spectra: Annotated[Each, paths("Examples on which to approximate the model, if not its own.")] = None,
    measurements: Annotated[Each, paths("Real readings of those examples.")] = None,
    snr_db: Annotated[
        float | None,
        option("The SNR at which to approximate it.", metavar="DB", show_default="the model's, else 40"),
    ] = None,
    *,
    reading: Reading,
) -> None:
    """Write a model as one matrix, for C, MATLAB or a spreadsheet.

    prismless export model.nc -o sensor.h
    """
    from prismless.cli.inputs import Inputs
    from prismless.model.export.c_header import c_name, describe_settings
    from prismless.model.export.formats import ENDINGS

    check_files(output, ENDINGS, None, [model, spectra, measurements], reading.axis)
    fitted, inputs = pl.load(model), Inputs(reading, "spectra")
    library, readings = inputs.examples(spectra, fitted.instrument, measurements)
    # Bare names say how to read the examples' files, and NAME=VALUE what the device will use.
    exposure = inputs.options("readings").exposure
    exposure = exposure if exposure == "none" or "=" in (exposure or "") else None
    with progress_bars() as progress:
        linear = pl.export(fitted, output, library, readings, snr_db, exposure=exposure, progress=progress)
    if (cost := linear.approximation) is None:
        print(f"{fitted.name} is one matrix, so the export adds no error")
    else:
        print(
            f"{fitted.name} is not one matrix, so this is the closest one on {cost.examples} at "
            f"{cost.snr_db:.0f} dB. It differs from the model by {cost.distance:.2%}.\n"
            f"mean relative error: {cost.map_error:.2%} against the model's {cost.model_error:.2%}, "
            f"which adds {100 * (cost.map_error - cost.model_error):.2f} points"
        )
    if linear.settings:
        print(f"readings must be taken with {describe_settings(linear)}")
    bands, channels = linear.matrix.shape
    call = f", as {c_name(output)}_reconstruct(readings, spectrum)" if output.suffix.lower() == ".h" else ""
    note(f"wrote {output}: {channels} channels to {bands} bands{call}")
