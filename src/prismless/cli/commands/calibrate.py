"""`prismless calibrate`."""

from pathlib import Path
from typing import Any

from prismless import instruments
from prismless.cli.inputs import Inputs, check_files
from prismless.cli.options import Reading, Response
from prismless.cli.terminal import note
from prismless.errors import InputError


def run(
    output: Path,
    plot: Path | None,
    spectra: str,
    measurements: Path | None,
    part: Any,
    device: Response,
    reading: Reading,
) -> None:
    check_files(
        output,
        (".nc",),
        plot,
        [spectra, measurements, device.response, device.dark, device.background],
        reading,
    )
    inputs = Inputs(reading, "measurements" if measurements else "spectra")
    given = inputs.instrument(device)
    pairs = inputs.library(spectra, given, measurements)
    if "measurement" not in pairs:
        raise InputError(f"{spectra} holds no readings of its spectra: give --measurements")
    readings = pairs["measurement"].values
    fitted = instruments.calibrate(given, pairs["spectrum"], readings, pairs.get("group"), fit=part)
    if units := pairs["spectrum"].attrs.get("units"):
        fitted = fitted.replace(physics=fitted.physics.assign_attrs(spectrum_units=units))
    fitted.save(output)
    note(f"wrote {output}\n{instruments.describe(fitted)}")
    if plot is not None:
        from prismless.report import plots

        plots.save(plots.matrices({"physical, as given": given, "fitted": fitted}), plot)
        note(f"wrote {plot}")
