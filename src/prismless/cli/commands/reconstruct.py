"""`prismless reconstruct`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

from prismless.arrays.netcdf import open_netcdf
from prismless.cli.commands.fit import fitted, fitting_files
from prismless.cli.inputs import Inputs, check_files
from prismless.cli.options import Fitting, Reading, Response
from prismless.cli.terminal import note, progress_bars
from prismless.errors import InputError
from prismless.files.file_checks import reading as naming
from prismless.files.writers import check_fits_csv, sample_names, write_result
from prismless.model.corrections import clipping_level, frame_mean, one_each, reconstruct_raw
from prismless.model.model import Model, load
from prismless.model.scheduling import computing

_MOST_NAMED = 5


@dataclass(frozen=True)
class Files:
    readings: Path
    model: Path | None
    reference: Path | None
    output: Path
    plot: Path | None


def run(
    files: Files,
    device: Response,
    fitting: Fitting,
    reading: Reading,
    saturation: float | None,
    noise_std: float | None,
    intervals: bool,
    scheduler: str | None,
) -> None:
    sources = [files.readings, files.model, files.reference, *fitting_files(device, fitting)]
    check_files(files.output, (".nc", ".csv"), files.plot, sources, reading)
    inputs = Inputs(reading, "readings")
    beside = {"dark": device.dark, "background": device.background, "reference": files.reference}
    inputs.check_apart(files.readings, beside)
    model = None if files.model is None else _saved(files.model, inputs, device, fitting)
    if model is None and device.response is None:
        raise InputError("give the instrument's matrix with --response, or a fitted model with --model")
    instrument = inputs.instrument(device, with_background=False) if model is None else model.instrument
    readings = inputs.readings(files.readings, "readings", instrument)
    if saturation is None and not readings.chunks and (level := clipping_level(readings)):
        note(f"warning: many readings stop at {level:g}; if that is the limit, give --saturation {level:g}")
    background = inputs.background(device, instrument)
    if background is not None:
        with naming(device.dark or str(device.background)):
            background = (frame_mean if device.dark else one_each)(background, readings)
    reference = None
    if files.reference is not None:
        reference = inputs.readings(files.reference, "reference", instrument, finite=True)
    with progress_bars() as progress, computing(scheduler, bool(readings.chunks), progress):
        if model is None:
            if background is not None:
                instrument = instrument.replace(background=background.mean(background.dims[:-1]).values)
            model = fitted(inputs, instrument, fitting, progress)
        result = reconstruct_raw(
            model,
            readings,
            background=background,
            reference=reference,
            saturation=saturation,
            noise_std=noise_std,
            progress=progress,
        )
        if files.output.suffix.lower() == ".csv":
            check_fits_csv(result, files.output)
            result = result.compute()
        if not result["spectrum"].chunks and result["spectrum"].isnull().all():
            raise InputError(f"{files.readings}: no reading is usable; each is saturated or not finite")
        write_result(result.assign_attrs(source=files.readings.name), files.output, intervals)
        # A cube's flags and plot come from its file, so that it is computed once.
        with open_netcdf(files.output) if files.output.suffix.lower() == ".nc" else result as written:
            _report(written, files)


def _saved(path: Path, inputs: Inputs, device: Response, fitting: Fitting) -> Model:
    if fitting != Fitting() or device.offset:
        raise InputError(
            f"{path} is fitted already: give --offset and the fitting options to `prismless fit`"
        )
    model = load(path)
    if device.response is not None and not model.instrument.matches(
        inputs.instrument(device, with_background=False)
    ):
        raise InputError(f"{path}: the model was made for another instrument than {device.response}")
    return model


def _report(result: xr.Dataset, files: Files) -> None:
    flags = result[[name for name in ("converged", "misfit", "saturated") if name in result]].compute()
    total, bands = flags["converged"].size, result.sizes["band"]
    noun = "spectrum" if total == 1 else "spectra"
    note(f"wrote {files.output}: {total:,} {noun} of {bands} bands, by {result.attrs['method']}")
    for flagged, meaning in (
        (~flags["converged"], "failed or did not converge"),
        (flags.get("misfit", False) & flags["converged"], "fit the instrument or the examples badly"),
        (flags.get("saturated", 0) * flags["converged"] > 0, "had saturated channels, which were ignored"),
    ):
        if count := int(flagged.sum()):
            names = np.array(sample_names(flagged))[flagged.values.ravel()] if flagged.ndim < 2 else []
            listed = ", ".join([*names[:_MOST_NAMED], *["..."] * (len(names) > _MOST_NAMED)])
            note(f"warning: {count:,} of {total:,} {noun} {meaning}{': ' if listed else ''}{listed}")
    if files.plot is not None:
        from prismless.report import plots

        plots.save(plots.spectra(result), files.plot)
        note(f"wrote {files.plot}")
