"""Drawing every figure for which a run has data."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import matplotlib as mpl
import pandas as pd
import xarray as xr

from prismless.arrays.atomic import replacing
from prismless.benchmark.job import Job, Skipped, read_result
from prismless.benchmark.overview import Overview
from prismless.benchmark.ranking import side_studies
from prismless.instruments.instrument import Instrument
from prismless.report.figures import models, spectra
from prismless.report.figures.scores import score_figures
from prismless.report.figures.style import RC, Picture
from prismless.report.published import is_published
from prismless.report.run import Run, over_seeds, scored, without_controls

Task = tuple[str, str]
_METHODS_ON_A_DEVICE = 3


def draw_figures(job: Job, overview: Overview) -> None:
    """The workflow's step."""
    run = Run.read(Path(job.inputs["scores"]).parent, overview)
    examples = dict(zip(overview.tasks, job.inputs["examples"], strict=True))
    inspections = dict(zip(overview.inspected, job.inputs["inspections"], strict=True))
    pictures = chain(score_figures(run), _reconstructions(run, examples), _models(run, examples, inspections))
    with mpl.rc_context(RC), replacing(job.outputs["figures"]) as folder:
        folder.mkdir()
        for picture in pictures:
            picture.save(folder, "png")
            picture.save(folder, "pdf")


def _reconstructions(run: Run, files: dict[Task, str]) -> Iterator[Picture]:
    needs_headline, studies = not run.overview.smoke_test, side_studies(run.scores)
    lasers = over_seeds(run.own.resolution).query("line_width.isna()")
    lasers = lasers.assign(error=lasers["position_error"])
    devices: dict[str, dict[str, tuple[xr.Dataset, dict[str, str]]]] = defaultdict(dict)
    for task, path in files.items():
        with suppress(Skipped):
            examples = read_result(path)
            if not (ranking := _ranking(scored(run.scores, nominal=True), task, examples)):
                ranking = _ranking(lasers, task, examples)
                examples["spectrum"] /= examples["spectrum"].max("band")
            if ranking and task in run.overview.inspected:
                yield spectra.extremes(examples, spectra.featured(run, ranking), *_names(task))
            elif ranking and task not in studies:
                devices[task[0]][task[1]] = examples, spectra.featured(run, ranking, _METHODS_ON_A_DEVICE)
            rival = next(filter(is_published, ranking), None)
            if needs_headline and "auto" in ranking and rival:
                needs_headline = False
                yield spectra.headline(examples, rival, _names(task)[1])
    for name, cases in devices.items():
        yield spectra.device(name, cases)


def _models(run: Run, example_files: dict[Task, str], files: dict[Task, str]) -> Iterator[Picture]:
    drawn = set()
    for task, path in files.items():
        with suppress(Skipped):
            learned = read_result(path)
            instrument, real = Instrument.from_dataset(learned), "fitted_response" in learned
            if task[0] not in drawn:
                drawn.add(task[0])
                yield models.response(instrument, task[0])
            if real:
                yield models.calibration(instrument, learned, *_names(task))
            yield from models.dictionaries(learned, *_names(task))
            yield from models.training(learned, *_names(task))
            examples = read_result(example_files[task])
            if ranking := _ranking(scored(run.scores, nominal=True), task, examples):
                yield spectra.side_by_side(examples, spectra.featured(run, ranking), *_names(task), real)


def _names(task: Task) -> tuple[str, str]:
    """For a file and for a title."""
    return "_".join(task), f"{task[1]} on {task[0]}"


def _ranking(table: pd.DataFrame, task: Task, examples: xr.Dataset) -> list[str]:
    """The methods from the best to the worst, at the noise level of the examples."""
    rows = without_controls(table.dropna(subset="error"))
    here = (
        (rows["instrument"] == task[0]) & (rows["dataset"] == task[1]) & (rows["snr_db"] == examples.snr_db)
    )
    return list(rows[here].sort_values("error", kind="stable")["method"])
