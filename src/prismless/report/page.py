"""The report as one HTML page that needs no other file."""

import base64
import platform
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import yaml
from PIL import Image

from prismless.benchmark.job import Job, versions, write_text
from prismless.benchmark.overview import Overview
from prismless.benchmark.results import CASE, ERROR_NAMES
from prismless.datasets.catalog import DEVICES
from prismless.report.run import Run, over_seeds, without_controls
from prismless.report.tables.layout import Table, text_view
from prismless.report.tables.leaderboard import label, verdict
from prismless.report.tables.writing import SMOKE_TEST, all_tables
from prismless.report.wording import counted

_BUILT_IN = {"thin_film": "A simulated array of thin-film filters"}
_CONTROLS = {"zeros": "A control: all zeros", "mean_spectrum": "A control: the mean training spectrum"}
# Each section's tables, and the first words of its figures' names.
_SECTIONS = {
    "Leaderboard across tasks": (["leaderboard", "variants"], ["leaderboard"]),
    "Each task": (
        ["comparison", "recommendations", "leaderboards", "pairs"],
        ["tasks", "headline", "noise", "speed"],
    ),
    "Beside the sources": (["table1", "table2", "table3", "table4", "real_pairs"], []),
    "Mismatch": (["scenarios"], ["mismatch"]),
    "Intervals": (["intervals"], []),
    "Resolution": (["lasers", "resolution"], ["resolution"]),
    "Reconstructions": ([], ["device", "reconstructions", "examples"]),
    "Instruments": ([], ["instrument", "calibration", "filters"]),
    "Models": (["dictionary_fit"], ["dictionaries", "training"]),
    "Skipped": (["skipped"], []),
}


def write_page(job: Job, overview: Overview) -> None:
    """The workflow's step."""
    run = Run.read(Path(job.inputs["scores"]).parent, overview)
    pictures = sorted(Path(job.inputs["figures"]).glob("*.png"))
    write_text(job.outputs["page"], page(run, pictures, job.source_hash))


def page(run: Run, pictures: list[Path], source_hash: str) -> str:
    overview, tables, datasets = run.overview, all_tables(run), over_seeds(run.own.datasets)
    sections = {
        title: (
            {name: tables[name] for name in names if name in tables},
            [_embedded(path) for kind in kinds for path in pictures if path.stem.partition("_")[0] == kind],
        )
        for title, (names, kinds) in _SECTIONS.items()
    }
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    template = environment.from_string(files("prismless.report").joinpath("page.html").read_text("utf-8"))
    return template.render(
        name=overview.name,
        warning=SMOKE_TEST if overview.smoke_test else "",
        opening=_opening(run, datasets),
        command=overview.command,
        verdicts=[] if overview.smoke_test else [verdict(*board) for board in run.boards.items()],
        new=[text for name in overview.new for text in (label(run, name), f"{name} (new)", name)],
        lists=_lists(overview, datasets),
        sections={title: parts for title, parts in sections.items() if any(parts)},
        provenance=versions() | {"machine": platform.machine(), "source hash": source_hash},
        datasets=text_view(datasets, {name: name for name in (*CASE, "data_hash")}),
        config=yaml.safe_dump(overview.config, sort_keys=False, default_flow_style=None, allow_unicode=True),
    )


def _opening(run: Run, datasets: pd.DataFrame) -> str:
    real = int((datasets["readings"] == "real").sum())
    text = (
        f"{counted(without_controls(run.scores)['method'].nunique(), 'method')} ran on "
        f"{counted(len(datasets), 'dataset')} of {counted(datasets['instrument'].nunique(), 'device')}, "
        f"with {counted(run.own.datasets['seed'].nunique(), 'seed')}. The readings are real in {real} and "
        f"simulated in {len(datasets) - real}. All methods saw the same matrix, split and readings, and "
        f"were tuned on validation data only. They are ranked by mean {ERROR_NAMES[run.overview.error]}."
    )
    if against := run.overview.against:
        text += f" The other methods' scores and times are those of the {against} reference run."
    return text


def _lists(overview: Overview, datasets: pd.DataFrame) -> list[Table]:
    """A line on each device, dataset and method."""
    about: dict[str, Any] = {
        "device": "instrument",
        "what it is": lambda row: _device(row["instrument"], overview.config),
    }
    tasks: dict[str, Any] = {name: name for name in (*CASE, "readings", "given", "scale", "bands")}
    views = {
        "Devices": text_view(datasets.drop_duplicates("instrument"), about),
        "Datasets": text_view(datasets, tasks | {"spectra": "summary"}),
        "Methods": pd.DataFrame((overview.methods | _CONTROLS).items(), columns=["method", "what it does"]),
    }
    return [Table(title, "", view, {"": view}) for title, view in views.items()]


def _device(name: str, config: dict[str, Any]) -> str:
    spec = config.get("instruments", {}).get(name) or {}
    if spec.get("path"):
        return "A response matrix from a file"
    kind = spec.get("kind") or name
    if kind in DEVICES:
        return f"{DEVICES[kind].summary}. {DEVICES[kind].credit}"
    return _BUILT_IN.get(kind, "Known by its reference pairs alone")


def _embedded(path: Path) -> dict[str, Any]:
    with Image.open(path) as image:
        about = {"title": image.info["Title"], "caption": image.info["Description"], "size": image.size}
    return about | {"data": base64.b64encode(path.read_bytes()).decode()}
