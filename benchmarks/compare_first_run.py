"""The tutorial's first command while no kernel is compiled yet, beside its second run."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from harness import Row, python_process

COMMAND = "readings.csv --response response.csv --spectra library.csv --dark dark.csv --plot spectra.png"


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder, demo = Path(name), Path(name, "demo")
        python_process(["-m", "prismless", "example", "demo"], folder)
        with patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / "kernels")):
            first, second = (
                python_process(["-m", "prismless", "reconstruct", *COMMAND.split(), "-o", output], demo)
                for output in ("first.csv", "second.csv")
            )
        same = (demo / "first.csv").read_bytes() == (demo / "second.csv").read_bytes()
    quality = "the same spectra" if same else "the spectra differ"
    work = "the tutorial's first command, on a new install"
    yield Row(work, "its second run", first.cpu_seconds, second.cpu_seconds, quality, 0.5)
