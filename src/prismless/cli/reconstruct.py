"""`prismless reconstruct`."""

from dataclasses import dataclass, replace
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
# Each may need most of a gigabyte.
_IMAGE_PARTS_AT_ONCE = 2


@dataclass(frozen=True)
class Extras:
    intervals: Annotated[bool, option("Add the 95% intervals to output that is not .nc.", "--intervals")] = (
        False
    )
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
            help="Tables, logs or images of readings; a folder or a pattern; or - for a stream on stdin.",
        ),
    ],
    output: Annotated[
        Path,
        option(
            "The spectra: .nc, .csv, - for stdout, or for an image .hdr or .tif.",
            "--output",
            "-o",
            metavar="FILE",
        ),
    ],
    *,
    device: Response,
    model: Annotated[
        Path | None, option("A model from `prismless fit`, in place of --response.", metavar="FILE")
    ] = None,
    plot: Plot = None,
    extras: Extras,
    per_pixel: Annotated[
        bool, option("Take each pixel of an image alone, or each tile of a mosaic.", "--per-pixel")
    ] = False,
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
    from prismless.cli.results import Results
    from prismless.files.image_results import IMAGE_RESULTS
    from prismless.files.writers import check_fits_csv
    from prismless.images.frames import is_frame, tiles_of

    source, file = None if readings == ["-"] else readings, None if output == _STDOUT else output
    _check_choice(source is None, file, plot, extras)
    if model is None and device.response is None and fitting.spectra is None:
        raise InputError("give --response, a fitted --model, or pairs as --spectra and --measurements")
    sources = [source, model, reference, *fitting_files(device, fitting)]
    check_files(file, (".nc", ".csv", *IMAGE_RESULTS), plot, sources, reading.axis, *_beside(file, extras))
    inputs = Inputs(reading, "readings")
    inputs.check_apart(
        readings, {"dark": device.dark, "background": device.background, "reference": reference}
    )

    fitted, fit = None if model is None else _saved(model, inputs, device, fitting), None
    if fitted is not None:
        instrument = fitted.instrument
    elif given := inputs.instrument(device, source):
        instrument = given
    else:
        instrument, fit = prepared(inputs, None, fitting, device)
    counts = None if source is None else inputs.readings(source, "readings", instrument)
    is_image = counts is not None and counts.ndim == 3 and {"y", "x"} <= set(counts.dims)
    is_mosaic, per_pixel = is_frame(instrument, counts), per_pixel or extras.draws > 0
    if file and file.suffix.lower() in IMAGE_RESULTS and not is_image:
        raise InputError(f"{file}: only one image can be written like this; write .nc or .csv")
    if counts is not None:
        pixels = counts.size // (instrument.channels if per_pixel else counts.sizes["channel"])
        check_fits_csv(pixels * instrument.bands, file or "stdout.csv")
    inputs.check_one_background(device, instrument, counts)
    white = inputs.readings(reference, "reference", instrument, finite=True) if reference else None
    if fitted is None:
        fitted = (fit or prepared(inputs, instrument, fitting, device)[1])(None)

    dark = inputs.dark_as_given(device, instrument)
    if is_mosaic and per_pixel:
        counts, dark, white = (tiles_of(instrument, each) for each in (counts, dark, white))
    together = not per_pixel and (is_mosaic or (is_image and fitted.name == "auto"))
    if together:
        from prismless.model.imaging import for_image

        fitted = for_image(fitted, counts)
    results = Results(
        fitted,
        is_image=together,
        dark=dark if device.dark else None,
        background=dark if device.background else None,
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


def _beside(file: Path | None, extras: Extras) -> list[Path]:
    """The further files that a result may come with."""
    from prismless.cli.results import side_tables
    from prismless.files.image_results import IMAGE_RESULTS, flags_image, image_files

    if file is None or file.suffix.lower() not in IMAGE_RESULTS:
        return list(side_tables(file).values()) if file else []
    if extras.colour:
        raise InputError("an image's --colour values are kept only in a .nc file")
    parts = [path for paths in image_files(file, extras.intervals).values() for path in paths]
    return [*parts[1:], flags_image(file)]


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
    from prismless.files.cameras import with_mosaic
    from prismless.files.library import cut_to
    from prismless.files.sources import described

    if fitting != Fitting() or device.offset or (device.bands and not device.response):
        raise InputError(
            f"{path} is fitted already: give --offset, --bands and the fitting options to `prismless fit`"
        )
    model = pl.load(path)
    if (
        device.response
        and (given := inputs.instrument(device))
        and not model.instrument.matches(cut_to(given, model.instrument.axis))
    ):
        raise InputError(
            f"{path}: the model was made for another instrument than {described(device.response)}"
        )
    if device.mosaic is None:
        return model
    return replace(model, instrument=with_mosaic(model.instrument, device.mosaic))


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
    from prismless.files.image_results import IMAGE_RESULTS, write_image
    from prismless.files.sources import described
    from prismless.files.writers import sample_names, write_result
    from prismless.model.blocks import computing

    counts, netcdf = results.in_blocks(counts), file if file and file.suffix.lower() == ".nc" else None
    image = file if file and file.suffix.lower() in IMAGE_RESULTS else None
    at_once = _IMAGE_PARTS_AT_ONCE if results.is_image else 1
    with progress_bars() as progress, computing(scheduler, bool(counts.chunks), progress, at_once):
        result = results(counts, progress)
        result = result if netcdf or image else result.compute()
        if not result["spectrum"].chunks and result["spectrum"].isnull().all():
            raise InputError(f"{described(sources)}: no reading is usable; each is saturated or not finite")
        if image:
            result = write_image(result, image, results.intervals)
        elif file:
            source = described([Path(name).name for name in sources])
            write_result(result.assign_attrs(source=source), file, results.intervals)
    # A cube's flags and plot come from its file, so that it is computed once.
    with open_netcdf(netcdf) if netcdf else result as written:
        if file:
            summarise(written, file, results.colour_units)
        else:
            Rows(results).write(sample_names(written["converged"]), written)
        save_plot(plot, lambda plots: plots.spectra(written))
