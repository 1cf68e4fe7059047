"""`prismless design`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import prismless as pl
from prismless.cli.options import Plot, Reading, Seed, option, paths, with_groups
from prismless.cli.output import check_files, note, progress_bars, save_plot, show_table
from prismless.errors import InputError

if TYPE_CHECKING:
    from prismless.arrays.axis import SpectralAxis


@with_groups
def design(
    output: Annotated[
        Path,
        option("The instrument, as .nc. Its layer table goes beside it.", "--output", "-o", metavar="FILE"),
    ],
    spectra: Annotated[list[str], paths("What it will measure, or a dataset's name.")],
    filters: Annotated[
        str, option("How many filters. A list, such as 9,16,36, sweeps them.", metavar="N,...")
    ] = "36",
    bands: Annotated[
        str | None,
        option(
            "The instrument's bands in nm.",
            metavar="START:STOP:COUNT",
            show_default="the file's, else 500:849:350",
        ),
    ] = None,
    snr_db: Annotated[float, option("Signal-to-noise ratio of the readings.", metavar="DB")] = 50.0,
    tolerance_nm: Annotated[
        float, option("Standard deviation of each layer's thickness.", min=0, metavar="NM")
    ] = 0.0,
    steps: Annotated[int | None, option("Gradient steps.", min=1, metavar="N")] = None,
    seed: Seed = 0,
    plot: Plot = None,
    *,
    reading: Reading,
) -> None:
    """Optimise a thin-film filter array for a library.

    prismless design --spectra library.csv --filters 36 --tolerance-nm 1 -o array.nc

    Several numbers of filters give array_9.nc and so on, and array_sweep.csv. That has the RMSE of wiener
    on a held-out sixth of the library, over eight simulated builds within the tolerance, for the designed
    array and for one from the low-coherence search.
    """
    import pandas as pd

    from prismless.analysis.design_errors import errors_beside_search, hold_out
    from prismless.arrays.axis import axis_of
    from prismless.cli.inputs import Inputs
    from prismless.datasets.catalog import CATALOG
    from prismless.files.writers import write_table
    from prismless.instruments.devices.filter_array import PAPER_AXIS

    conditions: dict[str, Any] = {"snr_db": snr_db, "tolerance_nm": tolerance_nm, "seed": seed}
    settings = conditions | ({"steps": steps} if steps else {})
    counts = _counts(filters)
    sweep = len(counts) > 1
    arrays = [output.with_stem(f"{output.stem}_{count}") if sweep else output for count in counts]
    layers = [path.with_name(f"{path.stem}_layers.csv") for path in arrays]
    table = output.with_name(f"{output.stem}_sweep.csv")
    check_files(
        output, (".nc",), plot, [spectra], reading.axis, *layers, *([*arrays, table] if sweep else [])
    )
    named = spectra[0] in CATALOG and not Path(spectra[0]).exists()
    axis = _bands(bands) if bands else PAPER_AXIS if named else None
    library = Inputs(reading, "spectra", axis_for="spectra").spectra(spectra, axis, seed)
    axis = axis_of(library)
    training, held_out = hold_out(library, axis, seed) if sweep else (library["spectrum"].values, None)
    rows = []
    with progress_bars() as progress:
        for count, path, layer_path in zip(counts, arrays, layers, strict=True):
            designed = pl.instruments.design(training, axis, count, progress=progress, **settings)
            designed.save(path)
            write_table(pl.instruments.layer_table(designed), layer_path)
            note(f"wrote {path} and {layer_path}: {count} filters, {axis}")
            if held_out is not None:
                rows.append(errors_beside_search(designed, training, held_out, **conditions))
    if not sweep:
        return save_plot(plot, lambda plots: plots.matrices({f"{counts[0]} designed filters": designed}))
    errors = pd.DataFrame(rows, pd.Index(counts, name="filters"))
    write_table(errors.reset_index(), table)
    note(f"wrote {table}: the RMSE of wiener on held-out spectra")
    show_table(errors.reset_index())
    curves = {name: errors[name].values for name in errors}
    save_plot(plot, lambda plots: plots.error_against_filters(counts, curves))


def _counts(text: str) -> list[int]:
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() and int(part) for part in parts):
        raise InputError(f"--filters {text}: give a positive number, or several with commas between them")
    return sorted(set(map(int, parts)))


def _bands(text: str) -> "SpectralAxis":
    import numpy as np

    from prismless.arrays.axis import SpectralAxis
    from prismless.instruments.instrument import MAX_BANDS

    try:
        start, stop, count = text.split(":")
        if int(count) <= MAX_BANDS:
            return SpectralAxis(np.linspace(float(start), float(stop), int(count)))
    except ValueError:
        pass
    raise InputError(
        f"--bands {text}: give START:STOP:COUNT in nm, such as 500:849:350, with at most {MAX_BANDS} bands"
    )
