"""What the report says first: what was run, how to run it again, and a line on each device and method."""

from typing import Any

import pandas as pd

from prismless.benchmark.job import Job
from prismless.benchmark.ranking import CASE
from prismless.datasets.catalog import DEVICES
from prismless.report.results import ERROR_NAMES, read_table, without_controls
from prismless.report.tables.layout import Table, text_view
from prismless.report.wording import counted

SMOKE_TEST = (
    "This is a smoke test. Its datasets are tiny and its networks barely trained, so it checks that the code "
    "runs and ranks nothing. For a ranking, see the measured config."
)
_BUILT_IN = {"thin_film": "A simulated array of thin-film filters"}
_CONTROLS = {"zeros": "A control: all zeros", "mean_spectrum": "A control: the mean training spectrum"}


def opening(job: Job, config: dict[str, Any], methods: dict[str, str]) -> tuple[str, list[Table]]:
    """A paragraph, and the tables of devices, tasks and methods. `methods` gives each one's summary."""
    scores, datasets = read_table(job, "scores"), read_table(job, "datasets")
    real = datasets[datasets["readings"] == "real"]
    text = (
        f"{counted(without_controls(scores)['method'].nunique(), 'method')} ran on "
        f"{counted(len(datasets), 'dataset')} of {counted(datasets['instrument'].nunique(), 'device')}, "
        f"with {counted(len(config.get('seeds', [0])), 'seed')}. The readings are real in {len(real)} and "
        f"simulated in {len(datasets) - len(real)}. All methods saw the same matrix, split and readings, and "
        f"were tuned on validation data only. They are ranked by mean {ERROR_NAMES[job.params['error']]}."
    )
    if against := config.get("against"):
        text += f" The other methods' scores and times are those of the {against} reference run."
    devices = datasets.drop_duplicates("instrument")
    about = {"device": "instrument", "what it is": lambda row: _device(row["instrument"], config)}
    tasks = {name: name for name in (*CASE, "readings", "given", "scale", "bands")} | {"spectra": "summary"}
    summaries = pd.DataFrame(list((methods | _CONTROLS).items()), columns=["method", "what it does"])
    views = {
        "Devices": text_view(devices, about),  # type: ignore[arg-type]
        "Datasets": text_view(datasets, dict(tasks)),
        "Methods": summaries,
    }
    return text, [Table(title, "", view, {"": view}) for title, view in views.items()]


def _device(name: str, config: dict[str, Any]) -> str:
    spec = config.get("instruments", {}).get(name) or {}
    if spec.get("path"):
        return "A response matrix from a file"
    kind = spec.get("kind") or name
    if kind in DEVICES:
        return f"{DEVICES[kind].summary}. {DEVICES[kind].credit}"
    return _BUILT_IN.get(kind, "Known by its reference pairs alone")
