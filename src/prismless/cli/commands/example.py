"""`prismless example`."""

import shlex
from pathlib import Path

from prismless.cli.terminal import note
from prismless.datasets.tutorial import write_example


def run(folder: Path) -> None:
    written = write_example(folder)
    note(f"wrote {', '.join(path.name for path in written)} in {folder}. Next:")
    print(f"cd {shlex.quote(str(folder))}")
    print(
        "prismless reconstruct readings.csv --response response.csv --spectra library.csv --dark dark.csv "
        "-o spectra.csv --plot spectra.png"
    )
