"""Reading a response matrix: from one file, from a file for each channel, or from repeated calibrations."""

from pathlib import Path

import numpy as np
import xarray as xr

from prismless import instruments
from prismless.arrays.axis import SpectralAxis, axis_of
from prismless.arrays.labels import as_labels
from prismless.errors import InputError
from prismless.files.bands import over_bands
from prismless.files.file_checks import check_loadable, naming
from prismless.files.formats.opening import open_file
from prismless.files.options import DEFAULTS, Options
from prismless.files.sources import Source, described, read_each
from prismless.files.spectra import joined
from prismless.instruments.instrument import Instrument

# Below this spread of band widths, leaving them out tilts a spectrum less than a matrix's usual error.
_EVEN = 1.02


def read_instrument(path: Source, options: Options = DEFAULTS) -> Instrument:
    """Read an instrument's response matrix.

    Parameters
    ----------
    path
        A file, several files, a folder or a pattern. Several files are the instrument's channels if each
        holds one curve, and otherwise repeated calibrations, which are averaged.
    options
        What the file does not say itself.

    Returns
    -------
    Instrument
        On a rising axis. One that prismless saved is returned as it was.
    """
    found = read_responses(path, options)
    with naming(described(path)):
        return found[0] if len(found) == 1 else instruments.combine(found)


def read_responses(path: Source, options: Options, channels: int | None = None) -> list[Instrument]:
    """Each whole matrix. The readings' number of `channels` tells which way round a bare one is."""

    def read(file: Path, options: Options) -> tuple[xr.Dataset, list[xr.DataArray]]:
        content = open_file(file, options)
        known = content if isinstance(content, xr.Dataset) and "response" in content else xr.Dataset()
        check_loadable(variable.shape for variable in known.values())
        if "prismless_format" in known.attrs and options.variable in (None, "response"):
            with known:
                saved = known.load()
            # An option may confirm or replace its axis, but its sensor and all else stay.
            axis = axis_of(over_bands(saved, "response", options)[0] if options.axis else saved)
            return saved.drop_vars(axis_of(saved).kind).assign_coords(axis.coords()), []
        return known, over_bands(content, "response", options, channels=channels)

    files = read_each(path, options, read)
    curves = [sum(map(len, parts)) == 1 for _, parts in files.values()]
    with naming(described(path)):
        if len(files) > 1 and all(curves):
            return [_instrument(xr.Dataset(), {stem: parts for stem, (_, parts) in files.items()}, options)]
        if len(files) > 1 and any(curves):
            raise InputError(
                f"{list(files)[curves.index(True)]} holds one channel but "
                f"{list(files)[curves.index(False)]} several: give a file for each channel, or whole matrices"
            )
        # Spectra without an axis follow the file that is read now, and not one that it was made from.
        return [
            _instrument(known, {stem: parts}, options)
            if parts
            else Instrument.from_dataset(known).replace(file_turned=False)
            for stem, (known, parts) in files.items()
        ]


def _instrument(known: xr.Dataset, files: dict[str, list[xr.DataArray]], options: Options) -> Instrument:
    response = joined(files, options).rename(row="channel")
    if "channel" in response.coords:
        response["channel"] = as_labels(response["channel"].values)
    axis = axis_of(response)
    if options.band_widths is None and "prismless_format" not in known.attrs and _is_uneven(axis):
        raise InputError(
            f"its bands are {axis.widths.min():.3g} to {axis.widths.max():.3g} {axis.units} wide. Give "
            f"{options.flag('band_widths', 'multiply')} if it holds responsivities or transmittances, "
            f"such as from a data sheet or a laser scan, or {options.flag('band_widths', 'included')} "
            "if the widths are in it"
        )
    instrument = Instrument(
        response * (axis.widths if options.band_widths == "multiply" else 1),
        background=known.get("background"),
        offset=bool(known.attrs.get("offset", 0)),
        noise_covariance=known.get("noise_covariance"),
        mosaic=known.get("mosaic"),
        physics=xr.Dataset(attrs={name: known.attrs[name] for name in known.attrs.keys() & {"whole_frame"}}),
    )
    if axis.values[0] < axis.values[-1]:
        return instrument
    # Seeded examples and networks are not symmetric in the bands, so one order gives one result.
    return instrument.replace(
        response=np.fliplr(instrument.response), file_turned=True, **{axis.kind: axis.values[::-1]}
    )


def _is_uneven(axis: SpectralAxis) -> bool:
    """Whether the bands differ in width by more than the rounding of an even grid explains."""
    exact = (digits for digits in range(7) if np.allclose(axis.values.round(digits), axis.values, 0, 1e-9))
    rounding = 10.0 ** -next(exact, np.inf)
    even = np.linspace(axis.values[0], axis.values[-1], len(axis))
    return bool(axis.widths.max() > _EVEN * axis.widths.min() and np.abs(axis.values - even).max() > rounding)
