"""The reconstructions that a case keeps for its figures."""

import numpy as np
import xarray as xr

from prismless.arrays.axis import axis_of
from prismless.arrays.rows import evenly

_SHARED_EXAMPLES = 48


def examples_of(truth: xr.Dataset, answer: xr.Dataset, rmse: np.ndarray) -> xr.Dataset:
    """The method's best, median and worst spectrum, then spectra that are the same for all methods."""
    ranked = np.argsort(rmse, kind="stable")[[0, len(rmse) // 2, -1]]
    rows = np.concatenate([ranked, evenly(len(rmse), _SHARED_EXAMPLES)])
    blank = np.full(answer["spectrum"].shape, np.nan)
    curves = {"truth": truth["spectrum"].values} | {
        name: np.asarray(answer.get(name, blank)) for name in ("spectrum", "lower", "upper")
    }
    variables = {name: (("example", "band"), values[rows], {"units": "1"}) for name, values in curves.items()}
    numbers = {
        "rmse": ("example", rmse[rows], {"units": "1"}),
        "group": ("example", truth["group"].values[rows]),
    }
    return xr.Dataset(
        variables | numbers, coords=axis_of(truth).coords(), attrs={"group_names": truth.group_names}
    )
