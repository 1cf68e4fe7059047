"""Reading a response matrix."""

import numpy as np
import xarray as xr

from prismless.arrays.netcdf import PathLike
from prismless.files.bands import over_bands
from prismless.files.file_checks import check_loadable, reading
from prismless.files.formats import open_file
from prismless.files.options import DEFAULTS, Options
from prismless.instruments.instrument import Instrument


def read_instrument(path: PathLike, options: Options = DEFAULTS) -> Instrument:
    """The instrument in a file, on a rising axis. One that prismless saved is returned as it was."""
    return read_response(path, options)[0]


def read_response(path: PathLike, options: Options = DEFAULTS) -> tuple[Instrument, bool]:
    """The instrument, and whether the file lists its bands the other way round."""
    with reading(path) as file:
        content = open_file(file, options)
        known = content if isinstance(content, xr.Dataset) and "response" in content else xr.Dataset()
        check_loadable(variable.shape for variable in known.values())
        if "prismless_format" in known.attrs and not (options.variable or options.axis):
            with known:
                return Instrument.from_dataset(known.load()), False
        response = over_bands(content, "response", options).rename(row="channel")
        instrument = Instrument(
            response,
            background=known.get("background"),
            offset=bool(known.attrs.get("offset", 0)),
            noise_covariance=known.get("noise_covariance"),
        )
    axis = instrument.axis
    if axis.values[0] < axis.values[-1]:
        return instrument, False
    # Seeded examples and networks are not symmetric in the bands, so one order gives one result.
    return instrument.replace(response=np.fliplr(instrument.response), **{axis.kind: axis.values[::-1]}), True
