"""The `calibrate`, `design` and `example` commands."""

import json
import shlex
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from prismless import datasets, instruments
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.types import rms
from prismless.benchmark.sweep import error_as_built, hold_out
from prismless.cli.inputs import Inputs, check_files
from prismless.cli.options import Device, Reading
from prismless.cli.terminal import note, progress_bars
from prismless.errors import InputError
from prismless.files.example import write_example
from prismless.files.writers import write_table
from prismless.instruments.filter_array import PAPER_AXIS
from prismless.instruments.instrument import MAX_BANDS
from prismless.instruments.noise import whitening

_EXAMPLE_AXIS = SpectralAxis(np.arange(500.0, 850.0, 2.0))
_EXAMPLE_SPECTRA = 204


def calibrate(
    output: Path,
    plot: Path | None,
    spectra: str,
    measurements: Path | None,
    part: Any,
    device: Device,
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
    visible = whitening(given.replace(noise_covariance=None)).T
    errors = rms((fitted.measure(pairs["spectrum"].values) - readings) @ visible)
    typical = np.median(errors) / np.median(rms(readings @ visible))
    chosen = json.loads(fitted.physics.attrs["calibration"])["fit"]
    note(f"wrote {output}: the {chosen} fit has a median error of {typical:.2%} on its {len(readings)} pairs")
    if plot is not None:
        from prismless.report import plots

        plots.save(plots.matrices({"physical, as given": given, f"fitted ({chosen})": fitted}), plot)
        note(f"wrote {plot}")


def design(
    output: Path,
    plot: Path | None,
    spectra: str,
    filters: str,
    bands: str | None,
    settings: dict[str, Any],
    reading: Reading,
) -> None:
    counts = _counts(filters)
    sweep = len(counts) > 1
    paths = [output.with_stem(f"{output.stem}_{count}") if sweep else output for count in counts]
    layers = [path.with_name(f"{path.stem}_layers.csv") for path in paths]
    table = output.with_name(f"{output.stem}_sweep.csv")
    check_files(output, (".nc",), plot, [spectra], reading, *layers, *([*paths, table] if sweep else []))
    axis = _bands(bands) if bands else None if Path(spectra).is_file() else PAPER_AXIS
    library = Inputs(reading, "spectra", axis_for="spectra").spectra(spectra, axis, settings["seed"])
    axis = SpectralAxis.of(library)
    assert axis is not None
    training, held_out = (
        hold_out(library, axis, settings["seed"]) if sweep else (library["spectrum"].values, None)
    )
    rows = []
    with progress_bars() as progress:
        for count, path, layer_path in zip(counts, paths, layers, strict=True):
            designed = instruments.design(training, axis, count, progress=progress, **settings)
            designed.save(path)
            write_table(instruments.layer_table(designed), layer_path)
            note(f"wrote {path} and {layer_path}: {count} filters, {axis}")
            if held_out is not None:
                arrays = {
                    "designed": designed,
                    "low coherence": instruments.thin_film(settings["seed"], count, axis=axis),
                }
                trial = (training, held_out, settings["snr_db"], settings["tolerance_nm"], settings["seed"])
                rows.append({name: error_as_built(array, *trial) for name, array in arrays.items()})
    if sweep:
        errors = pd.DataFrame(rows, pd.Index(counts, name="filters"))
        write_table(errors.reset_index(), table)
        note(f"wrote {table}: the RMSE of wiener on held-out spectra")
        print(errors.reset_index().to_string(index=False, float_format="{:.4g}".format))
    if plot is not None:
        from prismless.report import plots

        if sweep:
            plots.save(
                plots.error_against_filters(counts, {name: errors[name].values for name in errors}), plot
            )
        else:
            plots.save(plots.matrices({f"{counts[0]} designed filters": designed}), plot)
        note(f"wrote {plot}")


def example(folder: Path) -> None:
    spectra = datasets.load("mixed_lines", _EXAMPLE_AXIS, _EXAMPLE_SPECTRA)["spectrum"].values
    written = write_example(folder, instruments.thin_film(axis=_EXAMPLE_AXIS, rounds=10), spectra)
    note(f"wrote {', '.join(path.name for path in written)} in {folder}. Next:")
    print(f"cd {shlex.quote(str(folder))}")
    print(
        "prismless reconstruct readings.csv --response response.csv --spectra library.csv --dark dark.csv "
        "-o spectra.csv --plot spectra.png"
    )


def _counts(text: str) -> list[int]:
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() and int(part) for part in parts):
        raise InputError(f"--filters {text}: give a positive number, or several with commas between them")
    return sorted(set(map(int, parts)))


def _bands(text: str) -> SpectralAxis:
    try:
        start, stop, count = text.split(":")
        if int(count) <= MAX_BANDS:
            return SpectralAxis(np.linspace(float(start), float(stop), int(count)))
    except ValueError:
        pass
    raise InputError(
        f"--bands {text}: give START:STOP:COUNT in nm, such as 500:849:350, with at most {MAX_BANDS} bands"
    )
