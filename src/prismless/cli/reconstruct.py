"""`prismless reconstruct`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import prismless as pl
from prismless.cli.fit import fitting_files, prepared
from prismless.cli.options import Each, Fitting, Plot, Reading, Response, option, paths, with_groups
from prismless.cli.output import check_files, progress_bars, save_plot
from prismless.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

    from prismless.cli.inputs import Inputs
    from prismless.cli.results import Results

_STDOUT = Path("-")


@dataclass(frozen=True)
class Extras:
    intervals: Annotated[bool, option("Add the 95% intervals to CSV output.", "--intervals")] = False
    draws: Annotated[
        int, option("Keep so many draws from each posterior in a .nc file.", min=0, max=10_000, metavar="N")
    ] = 0
    colour: Annotated[
        bool, option("Add colour values and light levels, with intervals.", "--colour", "--color")
    ] = False
    spectrum_units: Annotated[
        str | None,
        option("Of a calibrated device's spectra, such as W/m2/nm; or ratio or absorbance.", metavar="UNITS"),
    ] = None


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
    device: Response,
    model: Annotated[
        Path | None, option("A model from `prismless fit`, in place of --response.", metavar="FILE")
    ] = None,
    plot: Plot = None,
    extras: Extras,
    scheduler: Annotated[
        str | None, option("A dask.distributed scheduler, for cubes.", metavar="ADDRESS")
    ] = None,
    reference: Annotated[
        Each, paths("Readings of the lamp or a white tile. Spectra are divided by its spectrum.")
    ] = None,
    noise_std: Annotated[
        float | None, option("A channel's noise, in the readings' units.", metavar="STD", min=0)
    ] = None,
    fitting: Fitting,
    reading: Reading,
) -> None:
    """Turn readings into spectra.

    prismless reconstruct readings.csv --response response.csv -o spectra.csv --plot spectra.png
    """
    from prismless.cli.inputs import Inputs
    from prismless.cli.results import Results, side_tables
    from prismless.files.writers import check_fits_csv

    source, file = None if readings == ["-"] else readings, None if output == _STDOUT else output
    _check_choice(source is None, file, plot, extras)
    if model is None and device.response is None and fitting.spectra is None:
        raise InputError("give --response, a fitted --model, or pairs as --spectra and --measurements")
    sources = [source, model, reference, *fitting_files(device, fitting)]
    check_files(
        file, (".nc", ".csv"), plot, sources, reading.axis, *(side_tables(file).values() if file else ())
    )
    inputs = Inputs(reading, "readings")
    inputs.check_apart(
        readings, {"dark": device.dark, "background": device.background, "reference": reference}
    )

    fitted, fit = None if model is None else _saved(model, inputs, device, fitting), None
    if fitted is not None:
        instrument = fitted.instrument
    elif device.response is not None:
        instrument = inputs.instrument(device, source)
    else:
        instrument, fit = prepared(inputs, None, fitting, device)
    counts = None if source is None else inputs.readings(source, "readings", instrument)
    if counts is not None:
        check_fits_csv(counts.size // instrument.channels * instrument.bands, file or "stdout.csv")
    inputs.check_one_background(device, instrument, counts)
    white = inputs.readings(reference, "reference", instrument, finite=True) if reference else None
    if fitted is None:
        fitted = (fit or prepared(inputs, instrument, fitting, device)[1])(None)

    results = Results(
        fitted,
        dark=inputs.dark(device, instrument) if device.dark else None,
        background=inputs.dark(device, instrument) if device.background else None,
        exposure=inputs.options("readings").exposure if counts is None else None,
        saturation=device.saturation,
        reference=white,
        noise_std=noise_std,
        **vars(extras),
    )
    if counts is None:
        from prismless.cli.stream import Stream

        Stream(results, inputs.options("readings", instrument)).run()
    else:
        _write(results, counts, readings, file, plot, scheduler)


def _check_choice(streamed: bool, file: Path | None, plot: Path | None, extras: Extras) -> None:
    from prismless.analysis.colour.tables import check_power_unit, colour_science
    from prismless.arrays.units import unit_attrs

    if streamed and file:
        raise InputError("a stream is answered on stdout: give -o -, and redirect that to keep it")
    if streamed and plot:
        raise InputError("a stream keeps no spectra to --plot")
    if extras.draws and (file is None or file.suffix.lower() != ".nc"):
        raise InputError("--draws are kept only in a .nc file")
    if extras.colour:
        colour_science()  # A missing extra is refused before any work.
    if "quantity" not in unit_attrs(extras.spectrum_units):
        check_power_unit(extras.spectrum_units)


def _saved(path: Path, inputs: "Inputs", device: Response, fitting: Fitting) -> "pl.Model":
    from prismless.files.library import cut_to
    from prismless.files.sources import described

    if fitting != Fitting() or device.offset:
        raise InputError(
            f"{path} is fitted already: give --offset and the fitting options to `prismless fit`"
        )
    model = pl.load(path)
    if device.response is not None and not model.instrument.matches(
        cut_to(inputs.instrument(device), model.instrument.axis)
    ):
        raise InputError(
            f"{path}: the model was made for another instrument than {described(device.response)}"
        )
    return model


def _write(
    results: "Results",
    counts: "xr.DataArray",
    sources: list[str],
    file: Path | None,
    plot: Path | None,
    scheduler: str | None,
) -> None:
    from prismless.arrays.netcdf import open_netcdf
    from prismless.cli.results import Rows
    from prismless.cli.summary import summarise
    from prismless.files.sources import described
    from prismless.files.writers import sample_names, write_result
    from prismless.model.blocks import computing

    counts, netcdf = results.in_blocks(counts), file if file and file.suffix.lower() == ".nc" else None
    with progress_bars() as progress, computing(scheduler, bool(counts.chunks), progress):
        result = results(counts, progress)
        result = result if netcdf else result.compute()
        if not result["spectrum"].chunks and result["spectrum"].isnull().all():
            raise InputError(f"{described(sources)}: no reading is usable; each is saturated or not finite")
        if file:
            source = described([Path(name).name for name in sources])
            write_result(result.assign_attrs(source=source), file, results.intervals)
    # A cube's flags and plot come from its file, so that it is computed once.
    with open_netcdf(netcdf) if netcdf else result as written:
        if file:
            summarise(written, file, results.colour_units)
        else:
            Rows(results).write(sample_names(written["converged"]), written)
        save_plot(plot, lambda plots: plots.spectra(written))
