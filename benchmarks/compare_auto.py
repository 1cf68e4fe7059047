"""`auto` with examples beside release 0.1.0, and fitting on ten times the bands beside the usual number.

The release is taken from the repository's history. Run as a script, this times the prismless that it finds.
"""

import json
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import Row, python_process, timed

RELEASE = "0c9ef86"
EXAMPLES, COUNT, SNR_DB = 600, 120, 50
CASES = {"thin_film": "mixed_lines", "sfpi": "thermal_lines"}
BANDS, CHANNELS = 300, 36


def with_examples() -> dict[str, tuple[float, float]]:
    """For each instrument, the seconds for a reading and the mean relative error."""
    import prismless as pl

    found = {}
    for name, dataset in CASES.items():
        instrument, rng = getattr(pl.instruments, name)(), np.random.default_rng(100)
        spectra = pl.datasets.load(dataset, instrument.axis, EXAMPLES + COUNT, seed=100)["spectrum"].values
        truth, signal = spectra[EXAMPLES:], spectra[EXAMPLES:] @ instrument.response.T
        noise = 10 ** (-SNR_DB / 20) * np.sqrt(np.mean(signal**2, axis=1, keepdims=True))
        readings = instrument.measure(truth) + noise * rng.standard_normal(signal.shape)
        model = pl.fit("auto", instrument, spectra[:EXAMPLES], snr_db=SNR_DB)
        result, seconds = timed(partial(model.reconstruct, readings), 2)
        errors = np.linalg.norm(result["spectrum"].values - truth, axis=1) / np.linalg.norm(truth, axis=1)
        found[name] = seconds / COUNT, float(errors.mean())
    return found


def rows() -> Iterator[Row]:
    import prismless as pl

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = ["git", "archive", "-o", str(folder / "release.tar"), f"{RELEASE}:src"]
        subprocess.run(archive, cwd=Path(__file__).parents[1], check=True)
        with tarfile.open(folder / "release.tar") as release:
            release.extractall(folder, filter="data")
        theirs = json.loads(python_process([str(Path(__file__).resolve()), name], folder).output)
    for name, (seconds, error) in with_examples().items():
        quality = f"relative error {error:.4f} against {theirs[name][1]:.4f}"
        yield Row(f"`auto` with examples, {name}", "release 0.1.0", seconds, theirs[name][0], quality, 2)

    def filters(bands: int) -> pl.Instrument:
        place, rng = np.linspace(0, 1, bands), np.random.default_rng(100)
        phases = rng.uniform(3, 60, (CHANNELS, 1)) * place + rng.uniform(0, 7, (CHANNELS, 1))
        return pl.Instrument(1 + np.cos(phases), wavelength=400 + 300 * place)

    for method in ("gp", "auto"):
        usual, many = (timed(partial(pl.fit, method, filters(bands)))[1] for bands in (BANDS, 10 * BANDS))
        work = f"fitting `{method}` on {10 * BANDS} bands"
        yield Row(work, f"the same on {BANDS}", many, usual, f"{many / usual:.1f} times as long", 1 / 12)


if __name__ == "__main__":
    import sys

    sys.path[:0] = sys.argv[1:]
    print(json.dumps(with_examples()))
