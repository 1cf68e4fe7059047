"""How often the 95% intervals from posterior draws hold a held-out spectrum's integrals and chromaticity.

    python benchmarks/draw_coverage.py [METHOD ...]

It needs the measured data and the colour extra. Simulated readings have 40 dB, which no method is told.
"""

import sys

import numpy as np
import pandas as pd

import prismless as pl
from prismless.analysis.colour.colorimetry import Colorimeter
from prismless.instruments.noise import simulate

SEED, DRAWS, MOST_TESTED, PARTS = 100, 200, 150, 6
# The device, the library, and whether the method gets examples.
SIMULATED = [
    ("best_filters", "tm30", True),
    ("as7341", "lamps", True),
    ("photodiodes", "sfu", True),
    ("best_filters", "tm30", False),
]
REAL = ["as7341_diffuser1", "textiles"]


def outcomes(model, readings, truth):
    """For each spectrum: the share of values covered, and the intervals' width over that of summed bounds."""
    result = model.reconstruct(readings, draws=DRAWS)
    axis = model.instrument.axis
    parts = np.arange(len(axis)) * PARTS // len(axis) == np.arange(PARTS)[:, None]
    low, high = np.quantile(result.draws.values @ parts.T, [0.025, 0.975], axis=1)
    summed = (result.upper - result.lower).values @ parts.T
    meter = Colorimeter(axis)
    true, found = meter(truth), meter(result.spectrum.values, result.draws.values)

    def holds(name):
        return (found[f"{name}_lower"] <= true[name]) & (true[name] <= found[f"{name}_upper"])

    summed_y = meter(result.upper.values)["cie_Y"] - meter(result.lower.values)["cie_Y"]
    return pd.DataFrame(
        {
            "integrals": ((low <= truth @ parts.T) & (truth @ parts.T <= high)).mean(axis=1),
            "Y": holds("cie_Y"),
            "xy": np.mean([holds("chromaticity_x"), holds("chromaticity_y")], axis=0),
            "integrals_width": (high - low).sum(axis=1) / summed.sum(axis=1),
            "Y_width": (found["cie_Y_upper"] - found["cie_Y_lower"]) / summed_y,
        }
    )


def folds(dataset, count):
    for split in pl.datasets.split(dataset, count, SEED):
        yield dataset.isel(sample=np.append(split.train, split.validation)), dataset.isel(sample=split.test)


def simulated(method, device, library, examples):
    instrument, rng = pl.datasets.load_device(device), np.random.default_rng(SEED)
    known, held = next(folds(pl.datasets.load(library, instrument.axis, 600, SEED), 3))
    truth = held.spectrum.values[:MOST_TESTED]
    model = pl.fit(method, instrument, known if examples else None, seed=SEED)
    return outcomes(model, simulate(instrument, truth, 40, rng), truth)


def real(method, name):
    tables = []
    for known, held in folds(pl.datasets.load_pairs(name), 4):
        model = pl.fit(method, None, known, known.measurement, seed=SEED)
        held = held.isel(sample=slice(None, None, -(-4 * held.sizes["sample"] // MOST_TESTED)))
        tables.append(outcomes(model, held.measurement, held.spectrum.values))
    return pd.concat(tables)


if __name__ == "__main__":
    for method in sys.argv[1:] or ["auto"]:
        tables = {" ".join(map(str, case)): simulated(method, *case) for case in SIMULATED}
        tables |= {name: real(method, name) for name in REAL}
        means = pd.DataFrame(
            {name: {"spectra": len(table), **table.mean()} for name, table in tables.items()}
        )
        print(method, means.T.round(2).to_string(), sep="\n")
