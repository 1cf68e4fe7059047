"""`export`, which writes a model's linear map as a C header, a MATLAB file or a table."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from prismless.arrays.atomic import PathLike, replacing
from prismless.arrays.resample import spectra_on
from prismless.errors import InputError
from prismless.files.writers import write_table
from prismless.instruments.noise import check_snr
from prismless.instruments.pairs import paired_readings
from prismless.methods.contract import Progress, no_progress
from prismless.model.export.c_header import write_header
from prismless.model.export.linear_map import LinearMap, linear_map
from prismless.model.model import Model

ENDINGS = (".h", ".mat", ".csv")


def export(
    model: Model,
    path: PathLike,
    spectra: Any = None,
    measurements: Any = None,
    snr_db: float | None = None,
    *,
    progress: Progress = no_progress,
) -> LinearMap:
    """Write the model as one matrix to a .h, .mat or .csv file, and return that map.

    A model that is not one matrix is approximated on examples: `spectra`, with their real `measurements`
    if there are any, or else its own. `snr_db` is the noise to do that for, by default the model's.
    """
    path, instrument = Path(path), model.instrument
    if path.suffix.lower() not in ENDINGS:
        raise InputError(f"{path}: the name must end in {' or '.join(ENDINGS)}")
    check_snr(snr_db)
    if spectra is None and measurements is not None:
        raise InputError("measurements are readings of the example spectra, so give spectra too")
    examples, readings = None, None
    if spectra is not None:
        examples = spectra_on(instrument.axis, spectra)
        if measurements is not None:
            readings = paired_readings(instrument, spectra, measurements, len(examples))
    linear = linear_map(model, examples, readings, snr_db, progress)
    {".h": write_header, ".mat": _write_matlab, ".csv": _write_table}[path.suffix.lower()](linear, path)
    return linear


def _write_matlab(linear: LinearMap, path: Path) -> None:
    from scipy.io import savemat

    axis = linear.instrument.axis
    variables = {
        "matrix": linear.matrix,
        "dark": linear.dark,
        "minimum": linear.minimum,
        axis.kind: axis.values,
        "channels": linear.instrument.channel.astype(str).astype(object),
        "formula": "spectrum = max(matrix * (readings(:) - dark), minimum);",
    }
    with replacing(path) as partial:
        savemat(partial, variables, appendmat=False, oned_as="column")


def _write_table(linear: LinearMap, path: Path) -> None:
    axis = linear.instrument.axis
    constant = 0.0 - linear.matrix @ linear.dark
    values = np.column_stack([axis.values, linear.matrix, constant, np.full(len(axis), linear.minimum)])
    names = [f"{axis.kind} ({axis.units})", *linear.instrument.channel.tolist(), "constant", "minimum"]
    write_table(pd.DataFrame(values, columns=names), path)
