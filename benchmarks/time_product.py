"""CPU seconds of each feature in Python and as a command, at the usual size and at ten times it.

python benchmarks/time_product.py [START OF A ROW'S NAME ...]

A cell is `Python / command (peak MB)`. It is empty where the work does not depend on that size.
"""

import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import python_process, timed

import prismless as pl
from prismless.arrays.profiles import gaussian
from prismless.arrays.seeds import named_rng
from prismless.datasets.generic import generic_spectra
from prismless.instruments.noise import simulate

USUAL = {"readings": 100, "bands": 400, "channels": 36, "pairs": 100}
# Run first and not shown, so that Python's times hold no imports.
WARM_UP = {"readings": 10, "bands": 40, "channels": 8, "pairs": 20}
PAIRS, RESPONSE = "--spectra pairs.csv --measurements seen.csv", "--response response.csv"


def command(line):
    program = (
        "import os, sys; sys.stdin, sys.stdout = open('log.csv'), open(os.devnull, 'w');"
        "from prismless.cli.main import main; main()"
    )
    usage = python_process(["-c", program, *line.split()], Path.cwd())
    return f"{usage.cpu_seconds:.1f} ({usage.megabytes:.0f})"


def rows(readings, bands, channels, pairs):
    """Write the files. For each row: the initials of the sizes that matter, its Python and its command."""
    rng, nm = named_rng(100, "timing"), np.linspace(380, 780, bands)
    bumps = gaussian((nm - np.linspace(380, 780, 80)[:, None]) / 8)
    given = pl.Instrument(rng.uniform(size=(channels, 80)) @ bumps, wavelength=nm)
    true = pl.instruments.Scenario(wavelength_shift_nm=0.5, gain_error=0.01).device(given, rng)
    truth, known, library = (generic_spectra(given.axis, size, rng) for size in (readings, pairs, 500))
    y, seen = simulate(given, truth, 40, rng), simulate(true, known, 50, rng)
    frames = simulate(true, known[[0] * (readings // 10)], 50, rng)
    scan = true.response * rng.normal(1, 0.005, true.response.shape)
    spectral = {"response": given.response, "truth": truth, "pairs": known, "lamp": known[:1], "scan": scan}
    for name, values in (spectral | {"library": library}).items():
        table = pd.DataFrame(values.T, pd.Index(nm, name="wavelength (nm)")).add_prefix("ch")
        table.to_csv(f"{name}.csv", float_format="%.7g")
    Path("folder").mkdir()
    plain = {"readings": y, "seen": seen, "frames": frames, "log": np.tile(y, (100, 1))}
    for name, values in (plain | {f"folder/r{n}": one[None] for n, one in enumerate(y)}).items():
        np.savetxt(f"{name}.csv", values, "%.6g", ",")

    gp, linear = (pl.fit(name, given, known, snr_db=40) for name in ("gp", "wiener"))
    gp.save("gp.nc"), linear.save("wiener.nc")
    (result := linear.reconstruct(y)).to_netcdf("result.nc")
    calibrate, out = "calibrate -o device.nc", "-o out.nc"

    def method(name, *examples):
        return pl.fit(name, given, *examples).reconstruct(y)

    def colours():
        for part in np.split(y, len(y) // 10):
            pl.colorimetry(gp.reconstruct(part, draws=200))

    return {
        "calibrate: matrix and pairs": (
            "bcp", partial(pl.calibrate, given, known, seen), f"{calibrate} {RESPONSE} {PAIRS}"),
        "calibrate: pairs alone": (
            "bcp", partial(pl.calibrate, None, known, seen, wavelength=nm), f"{calibrate} {PAIRS}"),
        "calibrate: one lamp": (
            "rbc", partial(pl.calibrate, given, known[0], frames),
            f"{calibrate} {RESPONSE} --spectra lamp.csv --measurements frames.csv"),
        "calibrate: unknown light": (
            "rbc", partial(pl.calibrate, given, measurements=y, library=library),
            f"{calibrate} {RESPONSE} --measurements readings.csv --library library.csv"),
        "calibrate: a scan": (
            "bc", partial(pl.instruments.from_scan, scan.T, wavelength=nm), f"{calibrate} --scan scan.csv"),
        "read a library": (
            "bp", partial(pl.files.read_spectra, "pairs.csv"),
            f"fit {RESPONSE} --spectra pairs.csv -m wiener --snr-db 40 {out}"),
        "read a file for each reading": (
            "rc", partial(pl.files.read_measurements, "folder"),
            f"reconstruct folder --model wiener.nc {out}"),
        "inspect": ("bc", partial(pl.datasheet, given), "inspect response.csv"),
        "evaluate": ("rb", partial(pl.evaluate, result, truth), "evaluate result.nc truth.csv"),
        "gp with 200 draws and colour": (
            "rbc", colours, f"reconstruct readings.csv --model gp.nc --colour {out}"),
        "export gp": ("bc", partial(pl.export, gp, "gp.h"), "export gp.nc -o gp.h"),
        "stream of 100 x the readings": ("rbc", None, "reconstruct - --model wiener.nc -o -"),
    } | {
        name: ("rbc", partial(method, name), f"reconstruct readings.csv {RESPONSE} -m {name} {out}")
        for name in ("nnls", "l1_gaussian2", "nmf_gaussian", "gaussian_gcv", "tv", "sparse_smooth", "auto")
    } | {
        name: ("rbcp", partial(method, name, known, seen),
               f"reconstruct readings.csv {RESPONSE} {PAIRS} -m {name} {out}")
        for name in ("regression", "kernel_regression", "mlp")
    }  # fmt: skip


def column(larger, sizes):
    cells = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, (matter, work, line) in rows(**sizes).items():
            if name.startswith(tuple(sys.argv[1:] or [""])) and larger[:1] in matter:
                python = f"{timed(work)[1]:.2g} / " if work else ""
                cells[name] = python + (command(line) if sizes is not WARM_UP else "")
    return cells


if __name__ == "__main__":
    column("", WARM_UP)
    table = {"usual": column("", USUAL)}
    table |= {f"10 x {name}": column(name, USUAL | {name: 10 * size}) for name, size in USUAL.items()}
    print(pd.DataFrame(table, list(table["usual"]), dtype=object).fillna("").to_markdown())
