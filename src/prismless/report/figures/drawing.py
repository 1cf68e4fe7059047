"""The step that draws every figure for which a run has data."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import matplotlib as mpl
import pandas as pd
import xarray as xr

from prismless.arrays.atomic import replacing
from prismless.benchmark.job import Job, Skipped, read_result
from prismless.benchmark.ranking import side_studies
from prismless.instruments.instrument import Instrument
from prismless.report.figures import models, scores, spectra
from prismless.report.figures.style import RC, Picture
from prismless.report.published import is_published
from prismless.report.results import read_table, without_controls
from prismless.report.tables.leaderboard import boards

Cases = list[dict[str, Any]]


def run(job: Job, shown: Cases, inspected: Cases, arrays: dict[str, dict[str, Any]], **settings: Any) -> None:
    with mpl.rc_context(RC), replacing(job.outputs["figures"]) as folder:
        folder.mkdir()
        for picture in _pictures(job, shown, inspected, arrays):
            metadata = {"Title": picture.title, "Description": picture.caption}
            picture.figure.savefig(folder / f"{picture.name}.png", dpi=120, metadata=metadata)


def _pictures(job: Job, shown: Cases, inspected: Cases, arrays: dict[str, Any]) -> Iterator[Picture]:
    everything = read_table(job, "scores")
    table = without_controls(everything)
    yield from scores.leaderboards(boards(job))
    yield from scores.noise(table)
    yield from scores.mismatch(table)
    yield from scores.speed(
        table, read_table(job, "timings"), [(c["instrument"], c["dataset"]) for c in inspected]
    )
    yield from scores.resolution(read_table(job, "resolution"))
    yield from scores.filters(table, arrays)

    has_headline = False
    studies, lasers = side_studies(everything), read_table(job, "resolution")
    lasers = lasers[lasers["line_width"].isna()].assign(error=lasers["position_error"], scenario="nominal")
    devices: dict[str, dict[str, tuple[xr.Dataset, list[str]]]] = defaultdict(dict)
    for case, path in zip(shown, job.inputs["examples"], strict=True):
        with suppress(Skipped):
            examples = read_result(path)
            if not (ranking := _ranking(table, case, examples.snr_db)):
                ranking = _ranking(lasers, case, examples.snr_db)
                examples["spectrum"] /= examples["spectrum"].max("band")
            if ranking and case in inspected:
                yield spectra.extremes(examples, ranking, *_names(case))
            elif ranking and (case["instrument"], case["dataset"]) not in studies:
                devices[case["instrument"]][case["dataset"]] = examples, ranking
            rival = next(filter(is_published, ranking), None)
            if not has_headline and "auto" in ranking and rival and not job.params["smoke_test"]:
                has_headline = True
                yield spectra.headline(examples, rival, _names(case)[1])
    for name, cases in devices.items():
        yield spectra.device(name, cases)

    drawn = set()
    for case, path in zip(inspected, job.inputs["inspections"], strict=True):
        with suppress(Skipped):
            learned = read_result(path)
            instrument, real = Instrument.from_dataset(learned), "fitted_response" in learned
            if case["instrument"] not in drawn:
                drawn.add(case["instrument"])
                yield models.response(instrument, case["instrument"])
            if real:
                yield models.calibration(instrument, learned, *_names(case))
            yield from models.dictionaries(learned, *_names(case))
            yield from models.training(learned, *_names(case))
            examples = read_result(job.inputs["examples"][shown.index(case)])
            yield spectra.side_by_side(examples, _ranking(table, case, examples.snr_db), *_names(case), real)


def _names(case: dict[str, Any]) -> tuple[str, str]:
    """For a file and for a title."""
    return "{instrument}_{dataset}".format(**case), "{dataset} on {instrument}".format(**case)


def _ranking(table: pd.DataFrame, case: dict[str, Any], snr_db: float) -> list[str]:
    rows = table[table["error"].notna() & (table["scenario"] == "nominal")]
    here = (rows["instrument"] == case["instrument"]) & (rows["dataset"] == case["dataset"])
    return list(rows[here & (rows["snr_db"] == snr_db)].sort_values("error", kind="stable")["method"])
