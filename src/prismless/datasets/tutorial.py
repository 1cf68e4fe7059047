"""The tutorial's files, written as a lab would save them."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tifffile

from prismless.arrays.atomic import replacing
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.profiles import gaussian
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.datasets.loading import load
from prismless.datasets.scenes import dead_leaves, mosaic_frame, paints
from prismless.errors import InputError
from prismless.files.writers import write_table
from prismless.instruments.devices.filter_array import thin_film
from prismless.instruments.noise import simulate
from prismless.instruments.scenarios import Scenario

_AXIS = SpectralAxis(np.arange(500.0, 850.0, 2.0))
_SOURCES, _EXAMPLES = 4, 200
_SNR_DB = 55.0
_DARK_COUNTS = 100.0
_DARK_FRAMES = 3
_PEAK_COUNTS = 3500.0
_SCAN_SNR_DB = 46.0
_LINEWIDTH_NM = 4.0
_FRAME, _FRAME_SHAPE, _ELECTRONS_A_COUNT = "frame.tif", (256, 384), 4
# Of mercury and argon.
_LAMP_LINES_NM = (546.1, 578.0, 696.5, 738.4, 763.5, 811.5)


def write_example(folder: Path) -> list[Path]:
    """The files and folders that it wrote."""
    instrument, rng = thin_film(axis=_AXIS, rounds=10), named_rng("example")
    truth, library = np.split(load("mixed_lines", _AXIS, _SOURCES + _EXAMPLES)["spectrum"].values, [_SOURCES])
    gain = _PEAK_COUNTS / instrument.measure(truth).max()
    dark = _DARK_COUNTS + rng.normal(0, 5, instrument.channels)
    camera = instrument.replace(response=gain * instrument.response, background=dark)
    channels = [f"filter {number}" for number in range(1, instrument.channels + 1)]

    def over_bands(rows: Floats, names: list[str]) -> pd.DataFrame:
        columns = {"wavelength (nm)": instrument.axis.nm} | dict(zip(names, rows, strict=True))
        return pd.DataFrame(columns).round(6)

    def over_channels(rows: Floats, name: str) -> pd.DataFrame:
        return pd.DataFrame(rows.round(1), _numbered(name, rows), channels).reset_index(names="sample")

    tables = {
        "response.csv": over_bands(camera.response, channels),
        "library.csv": over_bands(library, _numbered("example", library)),
        "readings.csv": over_channels(simulate(camera, truth, _SNR_DB, rng), "source"),
        "dark.csv": over_channels(dark + rng.normal(0, 0.5, (_DARK_FRAMES, len(dark))), "frame"),
        "truth.csv": over_bands(truth, _numbered("source", truth)),
    }
    # A monochromator scan; and a month later, when the device has drifted, a lamp and the sources again.
    nm = instrument.axis.nm
    power = 10 * (3 - 2 * np.cos(np.linspace(0, 4.5, len(nm))))
    lines = gaussian((nm - nm[:, None]) / _LINEWIDTH_NM)
    steps = simulate(camera, lines * (power / (lines @ instrument.axis.widths))[:, None], _SCAN_SNR_DB, rng)
    tables |= {
        f"scan/{place:g}nm.csv": over_channels(row[None], "frame")
        for place, row in zip(nm, steps, strict=True)
    }
    drifted = Scenario(wavelength_shift_nm=0.5, gain_error=0.01).device(camera, rng).replace(background=dark)
    lamp = gaussian((nm - np.array(_LAMP_LINES_NM)[:, None]) / 6).sum(axis=0, keepdims=True)
    tables |= {
        "power.csv": over_bands(power[None], ["power"]),
        "lamp.csv": over_bands(lamp, ["lamp"]),
        "lamp_readings.csv": over_channels(simulate(drifted, lamp.repeat(8, axis=0), _SNR_DB, rng), "frame"),
        "later.csv": over_channels(simulate(drifted, truth, _SNR_DB, rng), "source"),
    }
    camera_table, frame = _camera()
    tables["camera.csv"] = camera_table
    for name in (*tables, _FRAME):
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists already; choose another folder")
    for name, table in tables.items():
        write_table(table, folder / name)
    with replacing(folder / _FRAME) as partial:
        tifffile.imwrite(partial, frame)
    return [folder / name for name in dict.fromkeys(name.partition("/")[0] for name in (*tables, _FRAME))]


def _camera() -> tuple[pd.DataFrame, Any]:
    """The response of a camera with a mosaic of 4 x 4 filters, and its raw frame of a scene."""
    rng, axis = named_rng("example", "camera"), SpectralAxis(np.arange(400.0, 701.0, 10.0))
    response = gaussian((axis.nm - rng.permutation(np.linspace(410, 690, 16))[:, None]) / 60)
    cube = dead_leaves(paints(axis, 40, rng), _FRAME_SHAPE, rng) @ response.T
    gain = _PEAK_COUNTS / cube.max()
    electrons = rng.poisson(_ELECTRONS_A_COUNT * gain * mosaic_frame(cube, np.arange(16).reshape(4, 4)))
    columns = {f"filter {number}": gain * row for number, row in enumerate(response, 1)}
    table = pd.DataFrame({"wavelength (nm)": axis.nm} | columns).round(4)
    return table, np.round(electrons / _ELECTRONS_A_COUNT).astype(np.uint16)


def _numbered(name: str, rows: Floats) -> list[str]:
    return [f"{name} {number}" for number in np.arange(len(rows)) + 1]
