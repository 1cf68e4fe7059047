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
from prismless.files.exposure import dark_for
from prismless.files.file_checks import naming
from prismless.files.sources import described
from prismless.files.writers import FLAGS, check_fits_csv, flags_path, sample_names, write_result
from prismless.model.corrections import clipping_level, dark_level, one_each, reconstruct_raw
from prismless.model.model import Model, load
from prismless.model.scheduling import computing

_MOST_NAMED = 5


@dataclass(frozen=True)
class Files:
    readings: list[str]
    model: Path | None
    reference: list[str] | None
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
    if files.model is None and device.response is None and fitting.spectra is None:
        raise InputError("give --response, a fitted --model, or pairs as --spectra and --measurements")
    model = None if files.model is None else _saved(files.model, inputs, device, fitting)
    if model is None and device.response is None:
        with progress_bars() as progress:
            model = fitted(inputs, None, fitting, progress, device)
    instrument = inputs.instrument(device, False, files.readings) if model is None else model.instrument
    readings = inputs.readings(files.readings, "readings", instrument)
    check_fits_csv(readings.size // instrument.channels * instrument.bands, files.output)
    if saturation is None and not readings.chunks and (level := clipping_level(readings)):
        note(f"warning: many readings stop at {level:g}; if that is the limit, give --saturation {level:g}")
    frames, background, reference, reference_background = (
        inputs.background(device, instrument),
        None,
        None,
        None,
    )
    if files.reference is not None:
        reference = inputs.readings(files.reference, "reference", instrument, finite=True)
    if frames is not None:
        with naming(described(device.dark or device.background or "")):
            background = (dark_level if device.dark else one_each)(frames, readings)
            reference_background = (
                None if reference is None or not device.dark else dark_for(frames, reference)
            )
    with progress_bars() as progress, computing(scheduler, bool(readings.chunks), progress):
        if model is None:
            if frames is not None:
                instrument = instrument.replace(background=frames.mean(frames.dims[:-1]).fillna(0).values)
            model = fitted(inputs, instrument, fitting, progress, device)
        result = reconstruct_raw(
            model,
            readings,
            background=background,
            reference=reference,
            reference_background=reference_background,
            saturation=saturation,
            noise_std=noise_std,
            progress=progress,
        )
        if files.output.suffix.lower() == ".csv":
            result = result.compute()
        if not result["spectrum"].chunks and result["spectrum"].isnull().all():
            raise InputError(
                f"{described(files.readings)}: no reading is usable; each is saturated or not finite"
            )
        source = described([Path(name).name for name in files.readings])
        write_result(result.assign_attrs(source=source), files.output, intervals)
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
        raise InputError(
            f"{path}: the model was made for another instrument than {described(device.response)}"
        )
    return model


def _report(result: xr.Dataset, files: Files) -> None:
    flags = result[[name for name in FLAGS if name in result]].compute()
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
    if files.output.suffix.lower() == ".csv" and flags_path(files.output).exists():
        note(f"wrote {flags_path(files.output)}")
    if files.plot is not None:
        from prismless.report import plots

        plots.save(plots.spectra(result), files.plot)
        note(f"wrote {files.plot}")
