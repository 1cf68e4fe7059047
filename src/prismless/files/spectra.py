"""Reading example or reference spectra."""

import numpy as np
import xarray as xr

from prismless.arrays.axis import SpectralAxis, axis_of
from prismless.arrays.netcdf import PathLike
from prismless.arrays.resample import resample
from prismless.errors import InputError
from prismless.files.bands import over_bands
from prismless.files.file_checks import reading
from prismless.files.formats import open_file
from prismless.files.options import DEFAULTS, Options


def read_spectra(path: PathLike, options: Options = DEFAULTS, grid: SpectralAxis | None = None) -> xr.Dataset:
    """`spectrum(sample, band)` and any `group(sample)`, on the file's axis or resampled to `grid`.

    A file that has no axis is taken to be on `grid` already.
    """
    with reading(path) as file:
        content = open_file(file, options)
        if isinstance(content, xr.Dataset) and "group" in content:
            content = content.set_coords("group")
        spectra = over_bands(content, "spectrum", options, grid).rename(row="sample")
        if "sample" in spectra.coords and options.column is None:
            # The bounds that `--intervals` writes beside each spectrum are not spectra.
            names = spectra["sample"].values.astype(str)
            bounds = [np.strings.add(names, ending) for ending in (" lower", " upper")]
            spectra = spectra[~np.isin(names, bounds)]
        if options.quantity:
            spectra.attrs["quantity"] = options.quantity
        if grid is not None:
            spectra = _on_grid(spectra, grid, options)
    return spectra.to_dataset(name="spectrum")


def _on_grid(spectra: xr.DataArray, grid: SpectralAxis, options: Options) -> xr.DataArray:
    source, quantity = axis_of(spectra), spectra.attrs.get("quantity")
    if source.kind != grid.kind and quantity is None:
        raise InputError(
            f"from {source.units} to the instrument's {grid.units}, a density (such as radiance) converts "
            f"otherwise than a ratio (such as reflectance): "
            f"give {options.flag('quantity', 'density', 'ratio')}"
        )
    values = resample(spectra.values, source, grid, quantity)
    labels = spectra.isel(band=0, drop=True).coords
    return xr.DataArray(values, labels, spectra.dims, attrs=spectra.attrs).assign_coords(grid.coords())
