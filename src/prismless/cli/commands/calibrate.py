"""`prismless calibrate`."""

from pathlib import Path

import numpy as np

from prismless import instruments
from prismless.arrays.rows import evenly
from prismless.cli.calibration_options import Evidence, Scan
from prismless.cli.inputs import Inputs
from prismless.cli.options import Reading, Response
from prismless.cli.outputs import check_files, save_plot
from prismless.cli.terminal import note
from prismless.errors import InputError
from prismless.files.file_checks import naming
from prismless.files.scan import scan_steps
from prismless.files.sources import described
from prismless.instruments.instrument import Instrument
from prismless.instruments.matrix_error import MatrixError

# All of several thousand bands would take longer than the calibration.
_SUMMARISED_BANDS = 500


def run(
    output: Path, plot: Path | None, device: Response, evidence: Evidence, scan: Scan, reading: Reading
) -> None:
    sources = [evidence.spectra, evidence.measurements, evidence.library, scan.scan, scan.power]
    check_files(output, (".nc",), plot, [*sources, device.response, device.dark, device.background], reading)
    _check_choice(device, evidence, scan)
    given = None
    if scan.scan:
        result = _from_scan(Inputs(reading, "scan", axis_for="scan"), device, scan)
        summary = f"left in each entry: an error of {_entry_error(result):.2%}"
    else:
        main = "measurements" if evidence.measurements else "spectra" if evidence.spectra else "response"
        inputs = Inputs(reading, main, axis_for="response" if device.response else "spectra")
        given = inputs.instrument(device, readings=evidence.measurements) if device.response else None
        if evidence.spectra or evidence.library:
            result = _from_readings(inputs, given, device, evidence)
            summary = instruments.describe(result)
        elif given is not None and given.entry_error:
            result, summary = given, f"the matrix has an error of {_entry_error(given):.2%} in each entry"
        else:
            raise InputError("give --scan; --measurements with --spectra or --library; or several matrices")
    result.save(output)
    note(f"{summary}\nwrote {output}: {result.channels} channels, {result.axis}")
    shown = ({"as given": given} if given else {}) | {"calibrated": result}
    save_plot(plot, lambda plots: plots.matrices(shown))


def _check_choice(device: Response, evidence: Evidence, scan: Scan) -> None:
    if scan.scan and (device.response or evidence != Evidence()):
        raise InputError("--scan builds a matrix by itself: correct that one with a second command")
    if not scan.scan and scan != Scan():
        raise InputError("--power and --linewidth describe the source of a --scan")
    if evidence.spectra and evidence.library:
        raise InputError("give --spectra if the measurements are of known light, or else --library")
    if evidence.library and not (device.response and evidence.measurements):
        raise InputError("--library corrects a matrix from readings: give --response and --measurements")
    if evidence.measurements and not (evidence.spectra or evidence.library):
        raise InputError("--measurements need their --spectra, or a --library of similar ones")
    if device.offset and not (device.response or scan.scan):
        raise InputError("--offset needs a matrix: give --response")


def _from_scan(inputs: Inputs, device: Response, scan: Scan) -> Instrument:
    assert scan.scan is not None
    readings, power = inputs.scan(scan.scan, device), None
    if scan.power:
        power = inputs.spectra(scan.power, None, role="power")["spectrum"]
        if power.sizes["sample"] > 1:
            raise InputError(f"{described(scan.power)} has several columns: give --column power=NAME")
    dark = inputs.dark_level(device, None)
    with naming(described(scan.scan)):
        steps = scan_steps(readings, scan.scan, inputs.options("scan"))
        result = instruments.from_scan(readings, **steps, power=power, dark=dark, linewidth=scan.linewidth)
    return result.replace(offset=device.offset)


def _from_readings(
    inputs: Inputs, given: Instrument | None, device: Response, evidence: Evidence
) -> Instrument:
    if evidence.library and evidence.measurements and given:
        readings = inputs.readings(evidence.measurements, "measurements", given, finite=True)
        readings = inputs.at_unit_exposure(readings, device, given)
        library = inputs.spectra(evidence.library, given.axis, role="library")
        return instruments.calibrate(
            given, measurements=readings, library=library, fit=evidence.fit, shifted=evidence.shifted
        )
    assert evidence.spectra is not None
    pairs = inputs.library(evidence.spectra, given, evidence.measurements, device=device)
    if "measurement" not in pairs:
        raise InputError(
            f"{described(evidence.spectra)} holds no readings of its spectra: give --measurements"
        )
    given = given and inputs.covered_by(given, pairs)
    dark = inputs.dark_level(device, given)
    return instruments.calibrate(given, pairs, pairs, dark=dark, fit=evidence.fit, shifted=evidence.shifted)


def _entry_error(instrument: Instrument) -> float:
    """The root mean square of the stated error of the entries, over that of the entries."""
    bands = evenly(instrument.bands, _SUMMARISED_BANDS)
    lines = (bands[:, None] == np.arange(instrument.bands)).astype(float)
    variance, shared = MatrixError(instrument, background=False).parts(lines)
    variance += np.sum(shared**2, axis=1)
    return float(np.sqrt(variance.mean() / np.mean(instrument.response**2)))
