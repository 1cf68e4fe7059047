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
from prismless.instruments.pairs import linear_pairs
from prismless.instruments.raw import Raw
from prismless.methods.contract import Progress, no_progress
from prismless.model.export.c_header import describe_settings, write_header
from prismless.model.export.linear_map import LinearMap, linear_map
from prismless.model.model import Model

ENDINGS = (".h", ".mat", ".csv")
_MATLAB_WITH_CURVE = (
    "c = readings(:) - dark; u = min(max(c / full_scale, 0), 1); "
    "c = c .* polyval(curve, u) + max(c - full_scale, 0) * polyval(polyder(curve), 1); "
    "spectrum = max(matrix * (c - constant), minimum);"
)


def export(
    model: Model,
    path: PathLike,
    spectra: Any = None,
    measurements: Any = None,
    snr_db: float | None = None,
    *,
    exposure: Any = None,
    progress: Progress = no_progress,
) -> LinearMap:
    """Write a model as one matrix, for C, MATLAB or a spreadsheet.

    Parameters
    ----------
    model : Model
        One that is not a single matrix is approximated on examples.
    path : str or Path
        A file that ends in .h, .mat or .csv.
    spectra, measurements : optional
        Examples in place of the model's own, and their raw readings if there are any.
    snr_db : float, optional
        The noise at which to approximate the model. By default it is the model's, or else 40 dB.
    exposure : float or dict, optional
        The exposure that the device will use. A model that divides readings by their exposure needs it.
    progress : callable, optional
        Called with the name of a step and the fraction of it that is done.

    Returns
    -------
    LinearMap
        What was written. Calling it on readings gives the spectra that the file gives.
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
            pairs = linear_pairs(instrument, spectra, measurements, Raw())
            readings = np.where(pairs.clipped, np.nan, pairs.readings)
            examples = np.resize(examples, (len(readings), instrument.bands))  # for the frames of one lamp
    # A table has a row for each band, and no place for a response curve.
    linear = linear_map(model, examples, readings, snr_db, progress, exposure, path.suffix.lower() != ".csv")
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
    if linear.settings:
        variables["settings"] = describe_settings(linear)
    if linear.curve is not None:
        variables |= {
            "curve": np.array([*linear.curve.terms[::-1], 1]),
            "full_scale": linear.curve.full_scale,
        }
        variables |= {"constant": linear.constant, "formula": _MATLAB_WITH_CURVE}
    with replacing(path) as partial:
        savemat(partial, variables, appendmat=False, oned_as="column")


def _write_table(linear: LinearMap, path: Path) -> None:
    axis = linear.instrument.axis
    constant = 0.0 - linear.matrix @ linear.dark
    values = np.column_stack([axis.values, linear.matrix, constant, np.full(len(axis), linear.minimum)])
    names = [f"{axis.kind} ({axis.units})", *linear.instrument.channel.tolist(), "constant", "minimum"]
    write_table(pd.DataFrame(values, columns=names), path)
