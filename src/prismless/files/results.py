"""Reading back what `reconstruct` wrote, with its intervals and its failures."""

from pathlib import Path

import pandas as pd
import xarray as xr

from prismless.arrays.axis import CANONICAL_UNITS, SpectralAxis
from prismless.arrays.netcdf import open_netcdf
from prismless.files.file_checks import naming
from prismless.files.options import DEFAULTS, Options
from prismless.files.spectra import read_spectra
from prismless.files.writers import COLUMN_ENDINGS

_HEADINGS = {f"{kind} ({units})": kind for kind, units in CANONICAL_UNITS.items()}


def read_result(path: Path, options: Options = DEFAULTS) -> xr.Dataset:
    """`spectrum` and any `lower` and `upper`. Other programs' files are read as any spectra are."""
    if path.suffix.lower() == ".nc":
        with open_netcdf(path) as result:
            if "spectrum" in result and "converged" in result:
                return result[[name for name in COLUMN_ENDINGS if name in result]].load()
    elif path.suffix.lower() == ".csv" and (table := _own_table(path)) is not None and options.column is None:
        names = list(table.columns)
        bounded = names == [name + ending for name in names[::3] for ending in COLUMN_ENDINGS.values()]
        parts = list(COLUMN_ENDINGS)[: 3 if bounded else 1]
        values = {
            part: (("sample", "band"), table.values.T[at :: len(parts)]) for at, part in enumerate(parts)
        }
        with naming(path):
            axis = SpectralAxis(table.index.to_numpy(), _HEADINGS[table.index.name])
        return xr.Dataset(values, {"sample": names[:: len(parts)], **axis.coords()})
    return read_spectra(path, options)


def _own_table(path: Path) -> pd.DataFrame | None:
    try:
        table = pd.read_csv(path, index_col=0, dtype=float)
    except ValueError:
        return None
    return table if table.index.name in _HEADINGS and table.size else None
