"""A case's scores, paired differences, timings, resolution and example reconstructions."""

import pandas as pd
import xarray as xr

from prismless.arrays.axis import axis_of
from prismless.benchmark.columns import COLUMNS
from prismless.benchmark.job import Job, Skipped, read_result
from prismless.benchmark.scorer import Row, Scorer, answers
from prismless.benchmark.spectra import instrument_of
from prismless.errors import InputError
from prismless.instruments.noise import SnrReference
from prismless.model.fitting import NEEDS_EXAMPLES


def run(
    job: Job,
    instrument: str,
    dataset: str,
    reference: SnrReference,
    seed: int,
    methods: list[str],
    lacking_examples: list[str],
    error: str,
    version: int,
    supplied: list[str],
    snr_db: list[float],
    without: dict[str, list[str]],
    pairs: list[list[str]],
) -> None:
    try:
        scorer = Scorer(job.read("truth"), without, seed, error)
    except Skipped as reason:
        cells = [{"scenario": "nominal", "snr_db": level, "skipped": str(reason)} for level in snr_db]
        tables = {
            "scores": [
                cell | {"method": method}
                for cell in cells
                for method in methods + lacking_examples + supplied
            ]
        }
        examples = xr.Dataset(attrs={"skipped": str(reason)})
    else:
        for method, path in zip(methods, job.inputs["reconstructions"], strict=True):
            try:
                scorer.add(method, read_result(path))
            except Skipped as reason:
                scorer.skip(method, str(reason))
        for method in lacking_examples:
            scorer.skip(method, NEEDS_EXAMPLES)
        for method, path in zip(supplied, job.inputs["supplied"], strict=True):
            scorer.add(method, _supplied(path, scorer.truth))
        scorer.add_differences(pairs)
        scorer.add_controls()
        if device := instrument_of(job.read("instrument")):
            scorer.add_bound(device, reference)
        scorer.tables["datasets"] = [_description(job.read("test")) | {"version": version}]
        tables, examples = scorer.tables, scorer.examples()
    case = {"instrument": instrument, "dataset": dataset, "snr_reference": reference, "seed": seed}
    for name, columns in COLUMNS.items():
        job.write_table(name, pd.DataFrame([case | row for row in tables.get(name, [])], columns=columns))
    job.write("examples", examples)


def _description(test: xr.Dataset) -> Row:
    row = {key: test.attrs[key] for key in COLUMNS["datasets"] if key in test.attrs}
    if "calibration_error" in test:
        row["calibration_error"] = float(test["calibration_error"].median())
    return row | {"bands": test.sizes["band"]}


def _supplied(path: str, truth: xr.Dataset) -> xr.Dataset:
    """Reconstructions that were made elsewhere: one for each row of the case's readings.nc, in order."""
    from prismless.files.spectra import read_spectra

    spectra = read_spectra(path, grid=axis_of(truth))["spectrum"].values
    if len(spectra) != truth.sizes["sample"]:
        raise InputError(f"{path}: {len(spectra)} spectra, but readings.nc has {truth.sizes['sample']} rows")
    return answers(spectra)
