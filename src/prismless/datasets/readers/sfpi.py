"""The Fabry-Perot camera's pairs, which M. N. Larsen published only as vector plots."""

import contextlib
import hashlib
import re
from pathlib import Path

import numpy as np
import xarray as xr

from prismless.arrays.netcdf import read_netcdf, write_netcdf
from prismless.arrays.types import Floats
from prismless.datasets.catalog import Files
from prismless.datasets.download import cache_folder, checksum
from prismless.datasets.readers import vector_plots
from prismless.datasets.readers.common import paired
from prismless.errors import InputError
from prismless.instruments.devices.fabry_perot import sfpi

_SCORED_PER_CM = (658.0, 1289.0)
_COUNTS_PER_UNIT = 1e4
# Samples that differ only in thickness, or in when they were measured.
_SAME_MATERIAL = {"pp 30um": "pp", "pp 50um": "pp", "empty cell post no": "empty cell"}


def pairs(files: Files) -> xr.Dataset:
    """Reading the plots takes seconds, so the result is cached for these files and this code."""
    inputs = [*files.values(), Path(__file__), Path(vector_plots.__file__)]
    key = hashlib.sha256("".join(map(checksum, inputs)).encode()).hexdigest()[:16]
    cached = cache_folder() / "parsed" / f"sfpi_{key}.nc"
    with contextlib.suppress(InputError, OSError):
        return read_netcdf(cached)
    result = _from_plots(files)
    with contextlib.suppress(InputError, OSError):  # a read-only cache only costs time
        write_netcdf(result, cached)
    return result


def _from_plots(files: Files) -> xr.Dataset:
    readings = vector_plots.read_page(files["interferogram_reconstructions.pdf"])
    references = vector_plots.read_page(files["explicit_solve_all_specs.pdf"])
    with_dictionary = vector_plots.read_text(files["all_reconstructions.pdf"])
    titles = re.findall(r"GT, (.+?), (\d+) °C", readings.text)
    if titles != re.findall(r"\[µm\](.+?), (\d+) ºC", references.text):
        raise InputError("the plots of the readings and of the references show different samples")
    camera = sfpi()
    result = paired(
        camera.axis,
        _sampled(references, camera.axis.values),
        _COUNTS_PER_UNIT * _sampled(readings, camera.channel.astype(float)),
        [_SAME_MATERIAL.get(material, material) for material, _ in titles],
    )
    result["spectrum"].attrs["units"] = "mW m-1"
    result["measurement"].attrs["units"] = "counts"
    result["source_temperature"] = ("sample", [float(celsius) for _, celsius in titles], {"units": "degC"})
    # The direct RMSE has two decimals, and runs into the next panel's first tick label.
    for name, text, digits in (("direct", references.text, 2), ("dictionary", with_dictionary, 1)):
        errors = re.findall(rf"RMSE: (\d+\.\d{{{digits}}})", text)
        result[f"published_rmse_{name}"] = ("sample", np.array(errors, float), {"units": "mW m-1"})
    return result.assign_attrs(scored_range=np.array(_SCORED_PER_CM))


def _sampled(page: vector_plots.Page, places: Floats) -> Floats:
    """The plots leave out points that lie nearly on a straight line, so this restores all but fine noise."""
    return np.array([np.interp(places, *curve[np.argsort(curve[:, 0])].T) for curve in page.curves])
