"""The test readings of every cell of a case, and apart from them the spectra behind them.

A cell is a scenario at a noise level. The cells' rows follow each other along `sample`.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from prismless.analysis import resolution
from prismless.arrays.axis import axis_of
from prismless.arrays.rows import evenly
from prismless.arrays.seeds import named_rng
from prismless.benchmark.job import Skipped
from prismless.benchmark.scenes import image_readings
from prismless.benchmark.tasks import load_spectra
from prismless.datasets.splits import tested
from prismless.instruments.instrument import Instrument

if TYPE_CHECKING:
    from prismless.benchmark.case import Case
    from prismless.benchmark.config import Resolution


@dataclass(frozen=True)
class _Cell:
    scenario: str
    snr_db: float
    spectra: xr.Dataset | None = None
    skipped: str = ""


def measure(case: Case, instrument: Instrument | None, test: xr.Dataset) -> tuple[xr.Dataset, xr.Dataset]:
    """The readings that all methods get, and the truth that they are scored against."""
    instrument = instrument and instrument.with_ideal_sensor()
    cells = _cells(case, instrument, test)

    def readings(cell: _Cell, spectra: xr.Dataset) -> np.ndarray:
        if instrument is None or "measurement" in spectra:
            return spectra["measurement"].values
        noise = named_rng(case.seed, case.dataset, "test", cell.snr_db)
        if side := test.attrs.get("image_side"):
            scenes = spectra["spectrum"].values.reshape(-1, side, side, instrument.bands)
            images = [image_readings(instrument, scene, cell.snr_db, noise) for scene in scenes]
            return np.reshape(images, (-1, instrument.channels))
        faults = named_rng(case.seed, cell.scenario)
        scenario, true = case.scenarios.get(cell.scenario, case.read_by), spectra["spectrum"].values
        return scenario.readings(instrument, true, cell.snr_db, noise, case.snr_reference, faults)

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
    truth.attrs = {"group_names": json.dumps(names.tolist()), "scale": test.attrs["scale"]}
    if "image_side" in test.attrs:
        layout.attrs["image_side"] = truth.attrs["image_side"] = test.attrs["image_side"]
    return layout.assign(measurement=(("sample", "channel"), measured, {"units": "1"})), truth


def _cells(case: Case, instrument: Instrument | None, test: xr.Dataset) -> list[_Cell]:
    # Not the first ones, because libraries are sorted by material.
    test = test.isel(sample=evenly(test.sizes["sample"], case.max_test))
    if instrument is None or "measurement" in test:
        others = [*case.scenarios, *(f"tested_on_{name}" for name in case.test_on)]
        skipped = [_Cell(name, np.inf, skipped="the readings are real, not simulated") for name in others]
        return [_Cell("nominal", np.inf, test), *skipped]
    cells = [_Cell("nominal", level, test) for level in case.snr_db]
    fewer = test.isel(sample=evenly(test.sizes["sample"], case.max_scenario_test))
    for name, spectra, reason in _scenarios(case, instrument, fewer):
        cells += [_Cell(name, level, spectra, reason) for level in case.scenario_snr_db]
    if case.resolution:
        lines = _lines(instrument, case.seed, case.resolution)
        cells += [_Cell(resolution.SCENARIO, level, lines) for level in case.snr_db]
    return cells


def _scenarios(
    case: Case, instrument: Instrument, test: xr.Dataset
) -> Iterator[tuple[str, xr.Dataset | None, str]]:
    """Each scenario's name, with its spectra or with the reason why it has none."""
    for name, scenario in case.scenarios.items():
        reason = scenario.unsuitable(instrument)
        yield name, None if reason else test, reason or ""
    for name, spec in case.test_on.items():
        try:
            # A missing file costs this scenario only, not the whole case.
            other = load_spectra(spec.model_copy(update={"optional": True}), instrument, case.seed)
        except Skipped as reason:
            yield f"tested_on_{name}", None, str(reason)
            continue
        other = other.drop_vars("measurement", errors="ignore")
        rows = np.concatenate(tested(other, spec.folds, case.seed))
        rows = rows[evenly(len(rows), test.sizes["sample"])]
        folds = np.arange(len(rows)) % test.attrs["folds"]
        yield f"tested_on_{name}", other.isel(sample=rows).assign(fold=("sample", folds)), ""


def _lines(instrument: Instrument, seed: int, study: Resolution) -> xr.Dataset:
    """Single lines and pairs, about the same places in the middle three fifths of the range."""
    spacings, width, places = study.spacings, study.width, study.places
    centres = (np.arange(places) + named_rng(seed, "lines").uniform(size=places)) / places
    centre, spacing = (
        grid.ravel() for grid in np.meshgrid((0.2 + 0.6 * centres) * instrument.bands, [0, *spacings])
    )
    rows = {"centre": centre, "spacing": spacing, "width": np.full(len(centre), width)}
    spectra = resolution.line_spectra(instrument.bands, centre, spacing, width)
    variables = {name: ("sample", values) for name, values in rows.items()}
    return xr.Dataset({"spectrum": (("sample", "band"), spectra), **variables}, attrs={"data_hash": ""})
