"""`prismless reconstruct`."""

from dataclasses import dataclass
from pathlib import Path

import xarray as xr

from prismless.analysis.colour.tables import colour_science
from prismless.analysis.colour.units import check_power_unit
from prismless.arrays.netcdf import open_netcdf
from prismless.arrays.units import unit_attrs
from prismless.cli.commands.fit import fitting_files, prepared
from prismless.cli.inputs import Inputs, mean_frame
from prismless.cli.options import Fitting, Reading, Response
from prismless.cli.outputs import check_files, save_plot
from prismless.cli.pipeline import Pipeline
from prismless.cli.printing import print_result
from prismless.cli.reconstruct_options import Raw, Results
from prismless.cli.stream import Stream
from prismless.cli.summary import summarise, table_paths
from prismless.cli.terminal import progress_bars
from prismless.errors import InputError, warn
from prismless.files.library import cut_to
from prismless.files.sources import described
from prismless.files.writers import check_fits_csv, write_result
from prismless.instruments.dark import with_dark
from prismless.model.corrections import clipping_level
from prismless.model.model import Model, load
from prismless.model.scheduling import computing


@dataclass(frozen=True)
class Files:
    """`-` stands for stdin as the readings, and for stdout as the output."""

    readings: list[str]
    model: Path | None
    output: Path
    plot: Path | None

    @property
    def streamed(self) -> bool:
        return self.readings == ["-"]

    @property
    def printed(self) -> bool:
        return self.output == Path("-")


def run(
    files: Files,
    device: Response,
    raw: Raw,
    results: Results,
    fitting: Fitting,
    reading: Reading,
    scheduler: str | None,
) -> None:
    _check(files, device, raw, results, fitting, reading)
    inputs = Inputs(reading, "readings")
    inputs.check_apart(
        files.readings, {"dark": device.dark, "background": device.background, "reference": raw.reference}
    )
    model = None if files.model is None else _saved(files.model, inputs, device, fitting)
    source, learned = None if files.streamed else files.readings, None
    if model is not None:
        instrument = model.instrument
    elif device.response is not None:
        instrument = inputs.instrument(device, False, source)
    else:
        learned = prepared(inputs, None, fitting, device)
        instrument = learned.blank
    readings = None if source is None else inputs.readings(source, "readings", instrument)
    if readings is None:
        inputs.dark_level(device, instrument)  # Refuses a background for each reading.
    else:
        table = Path("stdout.csv") if files.printed else files.output
        check_fits_csv(readings.size // instrument.channels * instrument.bands, table)
        if raw.saturation is None and not readings.chunks and (level := clipping_level(readings)):
            warn(f"many readings stop at {level:g}; if that is the limit, give --saturation {level:g}")
    frames = inputs.background(device, instrument)
    reference = inputs.readings(raw.reference, "reference", instrument, True) if raw.reference else None
    if model is None:
        if frames is not None:
            instrument = with_dark(instrument, mean_frame(frames))
        model = (learned or prepared(inputs, instrument, fitting, device)).fitted()
    pipeline = Pipeline(model, device, frames, reference, raw, results)
    if readings is None:
        Stream(pipeline, inputs.options("readings")).run()
    else:
        _batch(pipeline, pipeline.in_blocks(readings), files, scheduler)


def _check(
    files: Files, device: Response, raw: Raw, results: Results, fitting: Fitting, reading: Reading
) -> None:
    if files.streamed and not files.printed:
        raise InputError("a stream is answered on stdout: give -o -, and redirect that to keep it")
    if files.streamed and files.plot:
        raise InputError("a stream keeps no spectra to --plot")
    if results.draws and files.output.suffix.lower() != ".nc":
        raise InputError("--draws are kept only in a .nc file")
    if files.model is None and device.response is None and fitting.spectra is None:
        raise InputError("give --response, a fitted --model, or pairs as --spectra and --measurements")
    if results.colour:
        colour_science()  # A missing extra is refused before any work.
    if "quantity" not in unit_attrs(results.spectrum_units):
        check_power_unit(results.spectrum_units)
    sources = [None if files.streamed else files.readings, files.model, raw.reference]
    output, beside = (None, {}) if files.printed else (files.output, table_paths(files.output))
    sources += fitting_files(device, fitting)
    check_files(output, (".nc", ".csv"), files.plot, sources, reading, *beside.values())


def _saved(path: Path, inputs: Inputs, device: Response, fitting: Fitting) -> Model:
    if fitting != Fitting() or device.offset:
        raise InputError(
            f"{path} is fitted already: give --offset and the fitting options to `prismless fit`"
        )
    model = load(path)
    if device.response is not None and not model.instrument.matches(
        cut_to(inputs.instrument(device, with_background=False), model.instrument.axis)
    ):
        raise InputError(
            f"{path}: the model was made for another instrument than {described(device.response)}"
        )
    return model


def _batch(pipeline: Pipeline, readings: xr.DataArray, files: Files, scheduler: str | None) -> None:
    as_netcdf, meter = files.output.suffix.lower() == ".nc", pipeline.colorimeter
    with progress_bars() as progress, computing(scheduler, bool(readings.chunks), progress):
        result = pipeline(readings, progress)
        result = result if as_netcdf else result.compute()
        if not result["spectrum"].chunks and result["spectrum"].isnull().all():
            raise InputError(
                f"{described(files.readings)}: no reading is usable; each is saturated or not finite"
            )
        if not files.printed:
            source = described([Path(name).name for name in files.readings])
            write_result(result.assign_attrs(source=source), files.output, pipeline.results.intervals)
    # A cube's flags and plot come from its file, so that it is computed once.
    with open_netcdf(files.output) if as_netcdf else result as written:
        if files.printed:
            print_result(pipeline, written)
        else:
            summarise(written, files.output, meter.units(pipeline.draws > 0) if meter else {})
        save_plot(files.plot, lambda plots: plots.spectra(written))
