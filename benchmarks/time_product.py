"""CPU seconds of the datasheet, evaluation, draws, colour, export and the stream, at several sizes.

python benchmarks/time_product.py [usual] [readings] [bands] [channels]
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import python_process, timed

import prismless as pl
from prismless.arrays.profiles import gaussian
from prismless.arrays.seeds import named_rng
from prismless.datasets.generic import generic_spectra
from prismless.files.writers import write_result
from prismless.instruments.noise import simulate

# Readings, bands and channels.
SIZES = {
    "usual": (100, 400, 36),
    "readings": (1000, 400, 36),
    "bands": (100, 4000, 36),
    "channels": (100, 400, 360),
}
LINES_A_READING = 100


def command(line, folder, source=os.devnull):
    """CPU seconds and peak megabytes."""
    program = (
        f"import os, sys; sys.stdin, sys.stdout = open({str(source)!r}), open(os.devnull, 'w');"
        "from prismless.cli.main import main; main()"
    )
    usage = python_process(["-c", program, *line.split()], folder)
    return f"{usage.cpu_seconds:.2f} ({usage.megabytes:.0f} MB)"


def measure(count, bands, channels, folder):
    rng, nm = named_rng(100, "timing"), np.linspace(380, 780, bands)
    bumps = gaussian((nm - np.linspace(380, 780, 80)[:, None]) / 8)
    instrument = pl.Instrument(rng.uniform(size=(channels, 80)) @ bumps, wavelength=nm)
    truth, examples = (generic_spectra(instrument.axis, size, rng) for size in (count, 100))
    readings = simulate(instrument, truth, 40, rng)
    gp, linear = (pl.fit(name, instrument, examples, snr_db=40) for name in ("gp", "wiener"))
    result, plain = timed(lambda: gp.reconstruct(readings))
    drawn, with_draws = timed(lambda: gp.reconstruct(readings[:100], draws=200))
    pl.colorimetry(result), pl.evaluate(result, truth)
    python = {
        "datasheet": timed(lambda: pl.datasheet(instrument))[1],
        "evaluate": timed(lambda: pl.evaluate(result, truth))[1],
        "gp": plain,
        "gp, 200 draws of 100": with_draws,
        "colour of those": timed(lambda: pl.colorimetry(drawn))[1],
        "export wiener": timed(lambda: pl.export(linear, folder / "linear.h"))[1],
        "export gp": timed(lambda: pl.export(gp, folder / "gp.h"))[1],
    }
    gp.save(folder / "gp.nc"), linear.save(folder / "wiener.nc")
    write_result(result, folder / "result.nc")
    write_result(result.assign(spectrum=result.spectrum.copy(data=truth)), folder / "truth.csv")
    np.savetxt(folder / "readings.csv", readings, "%.6g", ",")
    (folder / "log.csv").write_text((folder / "readings.csv").read_text() * LINES_A_READING)
    return {name: f"{seconds:.3f}" for name, seconds in python.items()} | {
        "$ inspect": command("inspect gp.nc", folder),
        "$ evaluate": command("evaluate result.nc truth.csv", folder),
        "$ export gp": command("export gp.nc -o gp.h", folder),
        "$ gp --colour": command("reconstruct readings.csv --model gp.nc --colour -o out.nc", folder),
        f"$ wiener stream, {LINES_A_READING} x the readings": command(
            "reconstruct - --model wiener.nc -o -", folder, folder / "log.csv"
        ),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        columns = {name: measure(*SIZES[name], Path(scratch)) for name in sys.argv[1:] or SIZES}
    print(pd.DataFrame(columns).to_markdown())
