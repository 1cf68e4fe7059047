"""`prismless calibrate`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

import prismless as pl
from prismless.cli.options import Each, Output, Plot, Reading, Response, option, paths, with_groups
from prismless.cli.output import check_files, note, save_plot
from prismless.errors import InputError

if TYPE_CHECKING:
    from prismless.cli.inputs import Inputs

# All of several thousand bands would take longer than the calibration.
_SUMMARISED_BANDS = 500


@dataclass(frozen=True)
class Evidence:
    spectra: Annotated[Each, paths("Reference spectra, or a netCDF file of pairs.")] = None
    measurements: Annotated[Each, paths("The readings of those spectra, or of unknown light.")] = None
    library: Annotated[Each, paths("Examples of that unknown light, or a dataset's name.")] = None
    fit: Annotated[
        Literal["auto", "response", "matrix", "blend"],
        option("auto fits what the pairs call for. The others: a gain over bands, every entry, or a blend."),
    ] = "auto"
    shifted: Annotated[
        Literal["auto", "matrix", "references"], option("Whose wavelengths are off, if a shift is found.")
    ] = "auto"


@dataclass(frozen=True)
class Scan:
    scan: Annotated[
        Each, paths("Readings of a narrow source: a table, or a file a wavelength.", "--scan")
    ] = None
    power: Annotated[Each, paths("The source's power against wavelength.")] = None
    linewidth: Annotated[float | None, option("The source's full width at half maximum.", metavar="NM")] = (
        None
    )


@with_groups
def calibrate(
    output: Output,
    device: Response,
    evidence: Evidence,
    source: Scan,
    plot: Plot = None,
    *,
    reading: Reading,
) -> None:
    """Build a matrix from a scan or pairs, or repair a given one.

    prismless calibrate --scan scan --power power.csv --dark dark.csv --linewidth 4 -o device.nc

    prismless calibrate --response device.nc --spectra lamp.csv --measurements seen.csv -o repaired.nc
    """
    from prismless.cli.inputs import Inputs

    sources = [evidence.spectra, evidence.measurements, evidence.library, source.scan, source.power]
    check_files(
        output, (".nc",), plot, [*sources, device.response, device.dark, device.background], reading.axis
    )
    _check_choice(device, evidence, source)
    if source.scan:
        result = _from_scan(Inputs(reading, "scan", axis_for="scan"), device, source)
        summary = f"estimated error of each matrix entry: {_entry_error(result):.2%}"
    else:
        main = "measurements" if evidence.measurements else "spectra" if evidence.spectra else "response"
        inputs = Inputs(reading, main, axis_for="response" if device.response else "spectra")
        given = inputs.instrument(device, readings=evidence.measurements)
        if evidence.spectra or evidence.library:
            result = _from_readings(inputs, given, device, evidence)
            summary = pl.instruments.describe(result)
        elif given is not None and given.entry_error:
            result, summary = given, f"the matrix has an error of {_entry_error(given):.2%} in each entry"
        else:
            raise InputError("give --scan; --measurements with --spectra or --library; or several matrices")
    result.save(output)
    note(f"{summary}\nwrote {output}: {result.channels} channels, {result.axis}")
    if plot:
        from prismless.report.figures.calibration import what_moved

        save_plot(plot, lambda _: what_moved(result))


def _check_choice(device: Response, evidence: Evidence, scan: Scan) -> None:
    if scan.scan and (device.response or device.mosaic or device.bands or evidence != Evidence()):
        raise InputError("--scan builds a matrix by itself: give that to a second command as its --response")
    if not scan.scan and scan != Scan():
        raise InputError("--power and --linewidth describe the source of a --scan")
    if evidence.spectra and evidence.library:
        raise InputError("give --spectra if the measurements are of known light, or else --library")
    if evidence.library and not (device.response and evidence.measurements):
        raise InputError("--library corrects a matrix from readings: give --response and --measurements")
    if evidence.measurements and not (evidence.spectra or evidence.library):
        raise InputError("--measurements need their --spectra, or a --library of similar ones")


def _from_scan(inputs: "Inputs", device: Response, scan: Scan) -> "pl.Instrument":
    from prismless.files.file_checks import naming
    from prismless.files.scan import scan_steps
    from prismless.files.sources import described

    assert scan.scan is not None
    readings, power = inputs.readings(scan.scan, "scan", None, finite=True), None
    if scan.power:
        power = inputs.spectra(scan.power, None, role="power")["spectrum"]
        if power.sizes["sample"] > 1:
            raise InputError(f"{described(scan.power)} has several columns: give --column power=NAME")
    dark = inputs.dark(device, None)
    with naming(described(scan.scan)):
        steps = scan_steps(readings, inputs.options("scan"))
        result = pl.instruments.from_scan(
            readings, **steps, power=power, dark=dark, linewidth=scan.linewidth, saturation=device.saturation
        )
    return result.replace(offset=device.offset)


def _from_readings(
    inputs: "Inputs", given: "pl.Instrument | None", device: Response, evidence: Evidence
) -> "pl.Instrument":
    spectra, library, readings = None, None, None
    if evidence.library and evidence.measurements and given:
        readings = inputs.readings(evidence.measurements, "measurements", given, finite=True)
        library = inputs.spectra(evidence.library, given.axis, role="library")
    else:
        spectra, readings = inputs.examples(evidence.spectra, given, evidence.measurements)
        if spectra is None or readings is None:
            raise InputError("--spectra holds no readings of its spectra: give --measurements")
        given = given and inputs.covered_by(given, spectra, readings, device)
    inputs.check_one_background(device, given)
    return pl.calibrate(
        *(given, spectra, readings),
        library=library,
        dark=inputs.dark(device, given),
        saturation=device.saturation,
        fit=evidence.fit,
        shifted=evidence.shifted,
    )


def _entry_error(instrument: "pl.Instrument") -> float:
    """The root mean square of the stated error of the entries, over that of the entries."""
    import numpy as np

    from prismless.arrays.rows import evenly
    from prismless.instruments.matrix_error import MatrixError

    bands = evenly(instrument.bands, _SUMMARISED_BANDS)
    lines = (bands[:, None] == np.arange(instrument.bands)).astype(float)
    variance, shared = MatrixError(instrument, background=False).parts(lines)
    variance += np.sum(shared**2, axis=1)
    return float(np.sqrt(variance.mean() / np.mean(instrument.response**2)))
