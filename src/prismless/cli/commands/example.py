"""`prismless example`."""

import shlex
from pathlib import Path

import numpy as np

from prismless import datasets, instruments
from prismless.arrays.axis import SpectralAxis
from prismless.cli.terminal import note
from prismless.datasets.tutorial import write_example

_EXAMPLE_AXIS = SpectralAxis(np.arange(500.0, 850.0, 2.0))
_EXAMPLE_SPECTRA = 204


def run(folder: Path) -> None:
    spectra = datasets.load("mixed_lines", _EXAMPLE_AXIS, _EXAMPLE_SPECTRA)["spectrum"].values
    written = write_example(folder, instruments.thin_film(axis=_EXAMPLE_AXIS, rounds=10), spectra)
    note(f"wrote {', '.join(path.name for path in written)} in {folder}. Next:")
    print(f"cd {shlex.quote(str(folder))}")
    print(
        "prismless reconstruct readings.csv --response response.csv --spectra library.csv --dark dark.csv "
        "-o spectra.csv --plot spectra.png"
    )
