"""How well a method resolves lines, as a row of the resolution table."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from prismless.analysis import resolution
from prismless.arrays.axis import axis_of
from prismless.arrays.rows import zeroed


def simulated_lines(truth: xr.Dataset, spectra: np.ndarray) -> dict[str, Any]:
    lines = [truth[name].values for name in ("centre", "spacing", "width")]
    found = pd.DataFrame(map(resolution.examine, zeroed(spectra), *lines))
    errors = found.reindex(columns=["position_error", "width_error"]).mean() * band_spacing(truth)
    return {
        "resolved_spacing": resolution.smallest_resolved(lines[1], found["resolved"].to_numpy() > 0)
        * band_spacing(truth),
        "line_width": lines[2][0] * band_spacing(truth),
        "single_lines_found": found["resolved"][lines[1] == 0].mean(),
        "false_peaks": found["false_peaks"].mean(),
        "units": axis_of(truth).units,
    } | errors.to_dict()


def real_lasers(truth: xr.Dataset, spectra: np.ndarray) -> dict[str, Any]:
    """Real lasers have no reference spectrum, only their known places."""
    lines, axis = truth["line_position"].values, axis_of(truth)
    found = pd.DataFrame(
        resolution.examine_lines(row, axis, nm) for row, nm in zip(zeroed(spectra), lines, strict=True)
    )
    return {
        "resolved_spacing": resolution.smallest_resolved(
            np.ptp(lines, axis=1), found["resolved"].to_numpy() > 0
        ),
        "position_error": found["position_error"].mean(),
        "units": "nm",
    }


def band_spacing(dataset: xr.Dataset) -> float:
    return float(np.abs(np.diff(axis_of(dataset).values)).mean())
