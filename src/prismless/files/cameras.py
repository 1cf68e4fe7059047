"""The options of a camera: its mosaic, the bands that its images get, and the reading of its frames."""

import re
from pathlib import Path

import numpy as np
import xarray as xr

from prismless.errors import InputError
from prismless.files.formats.envi import envi_header
from prismless.files.formats.images import IMAGES
from prismless.files.measurements import read_raw
from prismless.files.options import Options
from prismless.files.sources import Source, described, files_in
from prismless.instruments.instrument import Instrument

_ARRAYS = (".npy", ".npz", ".mat", ".nc", ".h5", ".hdf5")


def with_mosaic(instrument: Instrument, text: str | None) -> Instrument:
    """With the tile that --mosaic gives: its size, or its rows of channel numbers from 1."""
    if text is None:
        return instrument
    if size := re.fullmatch(r"(\d{1,4})\s*[xX×]\s*(\d{1,4})", text):
        shape = int(size[1]), int(size[2])
        if shape[0] * shape[1] != instrument.channels:
            raise InputError(f"--mosaic {text} does not have the response's {instrument.channels} channels")
        tile = np.arange(instrument.channels).reshape(shape).tolist()
    else:
        rows = [row.split(",") for row in text.replace(" ", "").split("/")]
        tile = [[int(cell) - 1 if re.fullmatch(r"\d{1,4}", cell) else -1 for cell in row] for row in rows]
        if len({*map(len, tile)}) > 1 or {cell for row in tile for cell in row} != {
            *range(instrument.channels)
        }:
            raise InputError(
                f"--mosaic {text}: give a size such as 4x4, or rows of equal length that hold the channels "
                f"1 to {instrument.channels}, such as 1,2/2,3"
            )
    physics = instrument.physics.copy()
    physics.attrs.pop("whole_frame", None)
    return instrument.replace(mosaic=tile, physics=physics)


def on_bands(instrument: Instrument, text: str | None) -> Instrument:
    """For spectra that run straight between the bands of --bands, and are zero beyond them."""
    if text is None:
        return instrument
    own, step = instrument.axis, 0.0
    try:
        first, last, step = map(float, text.removesuffix(own.units).split(":"))
    except ValueError:
        first = last = np.nan
    least = np.abs(np.diff(own.values)).max(initial=0) * (1 - 1e-3)
    if not (own.edges.min() <= first <= last - step and last <= own.edges.max() and step >= least):
        raise InputError(f"--bands {text}: give FIRST:LAST:STEP within the response's {own}, and no finer")
    if instrument.physics or instrument.calibration:
        raise InputError(
            "--bands changes only a plain matrix, and this one has a calibration or a physical model"
        )
    bands = np.arange(first, last + step / 1000, step)
    inside = (own.values > bands[0] - least / 2) & (own.values < bands[-1] + least / 2)
    shares = np.array([np.interp(own.values, bands, band) * inside for band in np.eye(len(bands))])
    return instrument.on_basis(shares, bands)


def read_frames(
    source: Source, instrument: Instrument, options: Options, are_expected: bool
) -> xr.DataArray | None:
    """A mosaic's frames (..., y, x, channel) with one channel. None for readings of all its channels.

    As many pages or files as there are channels make a cube, unless frames `are_expected`.
    """
    if instrument.mosaic is None or not all(map(_holds_arrays, files_in(source))):
        return None
    values = read_raw(source, None, options, None)
    values = values.drop_vars([name for name in values.coords if "channel" in values[name].dims])
    if values.ndim == 2 and min(values.shape) > 1 and instrument.channels not in values.shape:
        values = values.rename(dict(zip(values.dims, "yx", strict=True))).expand_dims("channel", -1)
    elif values.ndim < 3 or (
        instrument.channels in values.shape[-3:] and not (are_expected or values.shape[-1] == 1)
    ):
        return None
    elif values.shape[-1] > 1:
        values = values.rename(channel="frame").transpose("frame", ...).expand_dims("channel", -1)
    whole = instrument.physics.attrs.get("whole_frame")
    if whole is not None and tuple(whole) != values.shape[-3:-1]:
        raise InputError(
            f"{described(source)}: the calibration places the mosaic on a whole frame of {whole[0]} x "
            f"{whole[1]} pixels. This one is cropped, so give the tile at its corner with --mosaic"
        )
    return values


def _holds_arrays(path: Path) -> bool:
    return path.suffix.lower() in (*IMAGES, *_ARRAYS) or envi_header(path) is not None
