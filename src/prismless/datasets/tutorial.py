"""The tutorial's files, written as a lab would save them."""

from pathlib import Path

import numpy as np
import pandas as pd

from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.errors import InputError
from prismless.files.writers import write_table
from prismless.instruments.instrument import Instrument
from prismless.instruments.noise import simulate

READINGS = 4
_SNR_DB = 55.0
_DARK_COUNTS = 100.0
_DARK_FRAMES = 3
_PEAK_COUNTS = 3500.0


def write_example(folder: Path, instrument: Instrument, spectra: Floats) -> list[Path]:
    """The first few `spectra` are measured, and the others are the library."""
    rng = named_rng("example")
    truth, library = spectra[:READINGS], spectra[READINGS:]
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
    for name in tables:
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists already; choose another folder")
    for name, table in tables.items():
        write_table(table, folder / name)
    return [folder / name for name in tables]


def _numbered(name: str, rows: Floats) -> list[str]:
    return [f"{name} {number}" for number in np.arange(len(rows)) + 1]
