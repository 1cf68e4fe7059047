"""The report as one HTML page that needs no other file."""

import base64
import platform
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import yaml
from PIL import Image

from prismless.benchmark.job import Job, versions
from prismless.report.opening import SMOKE_TEST, opening
from prismless.report.results import read_table
from prismless.report.tables.leaderboard import boards, verdict
from prismless.report.tables.writing import all_tables

# Each section's tables, and the first words of its figures' names.
_SECTIONS = {
    "Leaderboard across tasks": (["leaderboard"], ["leaderboard"]),
    "Each task": (["recommendations", "leaderboards", "pairs"], ["headline", "noise", "speed"]),
    "Beside the sources": (["table1", "table2", "table3", "table4", "real_pairs"], []),
    "Mismatch": (["scenarios"], ["mismatch"]),
    "Intervals": (["intervals"], []),
    "Resolution": (["lasers", "resolution"], ["resolution"]),
    "Reconstructions": ([], ["device", "reconstructions", "examples"]),
    "Instruments": ([], ["instrument", "calibration", "filters"]),
    "Models": (["dictionary_fit"], ["dictionaries", "training"]),
    "Skipped": (["skipped"], []),
}


def run(job: Job, config: dict[str, Any], methods: dict[str, str], command: str, **settings: Any) -> None:
    found = boards(job)
    text, lists = opening(job, config, methods)
    tables, pictures = all_tables(job, found), sorted(Path(job.inputs["figures"]).glob("*.png"))
    sections = {
        title: (
            [tables[name] for name in names if name in tables],
            [_embedded(path) for kind in kinds for path in pictures if path.stem.partition("_")[0] == kind],
        )
        for title, (names, kinds) in _SECTIONS.items()
    }
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    template = environment.from_string(files("prismless.report").joinpath("page.html").read_text("utf-8"))
    page = template.render(
        name=config["name"],
        warning=SMOKE_TEST if settings["smoke_test"] else "",
        opening=text,
        command=command,
        verdicts=[] if settings["smoke_test"] else [verdict(*board) for board in found.items()],
        lists=lists,
        sections={title: parts for title, parts in sections.items() if any(parts)},
        provenance=versions()
        | {"machine": platform.machine(), "source hash": job.provenance()["source_hash"]},
        datasets=read_table(job, "datasets")[["instrument", "dataset", "data_hash"]],
        config=yaml.safe_dump(config, sort_keys=False, default_flow_style=None, allow_unicode=True),
    )
    job.write_text("page", page)


def _embedded(path: Path) -> dict[str, Any]:
    with Image.open(path) as image:
        about = {"title": image.info["Title"], "caption": image.info["Description"], "size": image.size}
    return about | {"data": base64.b64encode(path.read_bytes()).decode()}
