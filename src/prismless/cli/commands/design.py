"""`prismless design`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from prismless import instruments
from prismless.analysis.design_errors import errors_beside_search, hold_out
from prismless.arrays.axis import SpectralAxis, axis_of
from prismless.cli import tables
from prismless.cli.inputs import Inputs
from prismless.cli.options import Reading
from prismless.cli.outputs import check_files, save_plot
from prismless.cli.terminal import note, progress_bars
from prismless.datasets.catalog import CATALOG
from prismless.errors import InputError
from prismless.files.writers import write_table
from prismless.instruments.devices.filter_array import PAPER_AXIS
from prismless.instruments.instrument import MAX_BANDS


def run(
    output: Path,
    plot: Path | None,
    spectra: list[str],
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
    named = spectra[0] in CATALOG and not Path(spectra[0]).exists()
    axis = _bands(bands) if bands else PAPER_AXIS if named else None
    library = Inputs(reading, "spectra", axis_for="spectra").spectra(spectra, axis, settings["seed"])
    axis = axis_of(library)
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
                conditions = {name: settings[name] for name in ("snr_db", "tolerance_nm", "seed")}
                rows.append(errors_beside_search(designed, training, held_out, **conditions))
    if not sweep:
        return save_plot(plot, lambda plots: plots.matrices({f"{counts[0]} designed filters": designed}))
    errors = pd.DataFrame(rows, pd.Index(counts, name="filters"))
    write_table(errors.reset_index(), table)
    note(f"wrote {table}: the RMSE of wiener on held-out spectra")
    tables.show(errors.reset_index())
    curves = {name: errors[name].values for name in errors}
    save_plot(plot, lambda plots: plots.error_against_filters(counts, curves))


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
