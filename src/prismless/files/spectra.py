"""Reading example or reference spectra."""

from pathlib import Path

import xarray as xr

from prismless.arrays.axis import SpectralAxis
from prismless.files.bands import over_bands
from prismless.files.file_checks import naming
from prismless.files.formats.opening import open_file
from prismless.files.joining import joined
from prismless.files.options import DEFAULTS, Options
from prismless.files.sources import Source, described, read_each


def read_spectra(
    path: Source, options: Options = DEFAULTS, grid: SpectralAxis | None = None, partly: bool = False
) -> xr.Dataset:
    """`spectrum(sample, band)` and any `group(sample)`, on the first file's axis or resampled to `grid`.

    A file that has no axis is taken to be on `grid` already. With `partly`, spectra that do not cover the
    grid come on the bands that they do cover.
    """

    def read(file: Path, options: Options) -> list[xr.DataArray]:
        content = open_file(file, options)
        if isinstance(content, xr.Dataset) and "group" in content:
            content = content.set_coords("group")
        return over_bands(content, "spectrum", options, grid)

    files = read_each(path, options, read)
    with naming(described(path)):
        spectra = joined(files, options, grid, partly).rename(row="sample")
    if options.quantity:
        spectra.attrs["quantity"] = options.quantity
    return spectra.to_dataset(name="spectrum")
