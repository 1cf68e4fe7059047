"""The test readings of every cell of a case, and in another file the spectra behind them.

A cell is a scenario at a noise level. The cells' rows follow each other along `sample`.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from prismless.analysis import resolution
from prismless.arrays.axis import axis_of
from prismless.arrays.rows import evenly
from prismless.arrays.seeds import named_rng
from prismless.benchmark.job import Job, Skipped
from prismless.benchmark.spectra import instrument_of, load_spectra
from prismless.datasets.splits import tested
from prismless.instruments.instrument import Instrument
from prismless.instruments.noise import SnrReference
from prismless.instruments.scenarios import Scenario


@dataclass(frozen=True)
class _Cell:
    scenario: str
    snr_db: float
    spectra: xr.Dataset | None = None
    skipped: str = ""


def run(
    job: Job,
    dataset: str,
    reference: SnrReference,
    seed: int,
    snr_db: list[float],
    scenarios: dict[str, dict[str, Any]],
    test_on: dict[str, dict[str, Any]],
    scenario_snr_db: list[float],
    read_by: dict[str, Any] | None,
    probes: dict[str, Any] | None,
    max_test: int | None,
    max_scenario_test: int | None,
) -> None:
    instrument = instrument_of(job.read("instrument"))
    test = job.read("test")
    # Not the first ones, because libraries are sorted by material.
    test = test.isel(sample=evenly(test.sizes["sample"], max_test))
    faults = {name: Scenario(**settings) for name, settings in scenarios.items()}
    if instrument is None or "measurement" in test:
        cells = [_Cell("nominal", np.inf, test)]
        others = [*scenarios, *(f"tested_on_{name}" for name in test_on)]
        cells += [_Cell(name, np.inf, skipped="the readings are real, not simulated") for name in others]
    else:
        cells = [_Cell("nominal", level, test) for level in snr_db]
        fewer = test.isel(sample=evenly(test.sizes["sample"], max_scenario_test))
        for name, spectra, reason in _perturbed(instrument, fewer, faults, test_on, seed):
            cells += [_Cell(name, level, spectra, reason) for level in scenario_snr_db]
        if probes:
            lines = _lines(instrument, seed, **probes)
            cells += [_Cell(resolution.SCENARIO, level, lines) for level in snr_db]

    def readings(cell: _Cell, spectra: xr.Dataset) -> np.ndarray:
        if "measurement" in spectra:
            return spectra["measurement"].values
        noise, device = named_rng(seed, dataset, "test", cell.snr_db), named_rng(seed, cell.scenario)
        assert instrument is not None
        scenario = faults.get(cell.scenario, Scenario(**read_by or {}))
        return scenario.readings(
            instrument, spectra["spectrum"].values, cell.snr_db, noise, reference, device
        )

    filled = {index: cell.spectra for index, cell in enumerate(cells) if cell.spectra is not None}

    def stacked(name: str) -> np.ndarray:
        blank = {index: np.zeros(part.sizes["sample"]) for index, part in filled.items()}
        return np.concatenate([part.get(name, blank[index]) for index, part in filled.items()])

    layout = xr.Dataset(
        {
            "cell_index": (
                "sample",
                np.repeat(list(filled), [part.sizes["sample"] for part in filled.values()]),
            ),
            "fold": ("sample", stacked("fold").astype(int)),
            "scenario": ("cell", [cell.scenario for cell in cells]),
            "snr_db": ("cell", [cell.snr_db for cell in cells], {"units": "dB"}),
            "reason": ("cell", [cell.skipped for cell in cells]),
        },
        coords=axis_of(test).coords(),
    )
    measured = np.concatenate([readings(cells[index], part) for index, part in filled.items()])
    job.write("readings", layout.assign(measurement=(("sample", "channel"), measured, {"units": "1"})))
    names, groups = np.unique(stacked("group").astype(str), return_inverse=True)
    truth = layout.assign(
        spectrum=(("sample", "band"), stacked("spectrum"), test["spectrum"].attrs),
        scored=test["scored"].variable,
        mean_spectrum=test["mean_spectrum"].variable,
        group=("sample", groups),
        data_hash=("cell", [cell.spectra.attrs["data_hash"] if cell.spectra else "" for cell in cells]),
    ).assign({name: ("sample", stacked(name), {"units": "band"}) for name in ("centre", "spacing", "width")})
    if "line_position" in test:
        truth["line_position"] = test["line_position"].variable
    job.write("truth", truth.assign_attrs(group_names=json.dumps(names.tolist()), scale=test.attrs["scale"]))


def _perturbed(
    instrument: Instrument, test: xr.Dataset, faults: dict[str, Scenario], test_on: dict[str, Any], seed: int
) -> Iterator[tuple[str, xr.Dataset | None, str]]:
    """Each scenario's name, with its spectra or with the reason why it has none."""
    for name, scenario in faults.items():
        reason = scenario.unsuitable(instrument)
        yield name, None if reason else test, reason or ""
    for name, spec in test_on.items():
        try:
            # A missing file costs this scenario only, not the whole case.
            other = load_spectra(spec | {"optional": True}, instrument, seed).drop_vars(
                "measurement", errors="ignore"
            )
        except Skipped as reason:
            yield f"tested_on_{name}", None, str(reason)
            continue
        rows = np.concatenate(tested(other, spec["folds"], seed))
        rows = rows[evenly(len(rows), test.sizes["sample"])]
        folds = np.arange(len(rows)) % test.attrs["folds"]
        yield f"tested_on_{name}", other.isel(sample=rows).assign(fold=("sample", folds)), ""


def _lines(instrument: Instrument, seed: int, spacings: list[float], width: float, places: int) -> xr.Dataset:
    """Single lines and pairs, about the same places in the middle three fifths of the range."""
    centres = (np.arange(places) + named_rng(seed, "lines").uniform(size=places)) / places
    centre, spacing = (
        grid.ravel() for grid in np.meshgrid((0.2 + 0.6 * centres) * instrument.bands, [0, *spacings])
    )
    rows = {"centre": centre, "spacing": spacing, "width": np.full(len(centre), width)}
    spectra = resolution.line_spectra(instrument.bands, centre, spacing, width)
    variables = {name: ("sample", values) for name, values in rows.items()}
    return xr.Dataset({"spectrum": (("sample", "band"), spectra), **variables}, attrs={"data_hash": ""})
