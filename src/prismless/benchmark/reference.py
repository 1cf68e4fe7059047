"""The reference scores that ship with the package, and whether a run can be ranked among them."""

import pandas as pd

from prismless.benchmark.columns import read_results
from prismless.benchmark.config_files import workflow_folder
from prismless.benchmark.ranking import CASE
from prismless.errors import InputError

_TABLES = ("scores", "timings", "datasets", "resolution")


def reference_files(name: str | None) -> dict[str, str]:
    """The tables of a reference run, as `reference_scores` and so on. None has none."""
    if name is None:
        return {}
    paths = {table: workflow_folder() / "results" / "reference" / name / f"{table}.csv" for table in _TABLES}
    if not all(paths[table].is_file() for table in ("scores", "timings", "datasets")):
        raise InputError(f"this installation has no reference scores for {name}")
    return {f"reference_{table}": str(path) for table, path in paths.items() if path.is_file()}


def check_same_tasks(datasets: pd.DataFrame, against: str) -> None:
    """Refuse to rank a run whose tasks have another version, or other seeds or data, than the reference's."""
    theirs = read_results(reference_files(against)["reference_datasets"])
    for version in datasets["version"].unique():
        check_version(version, theirs, against)
    if (seeds := sorted(set(theirs["seed"]))) != sorted(set(datasets["seed"])):
        raise InputError(f"the {against} reference has the seeds {seeds}, so this run needs the same")
    both = datasets.merge(theirs, on=[*CASE, "seed"], how="left", suffixes=("", "_reference"))
    for row in both[both["data_hash"] != both["data_hash_reference"]].itertuples():
        raise InputError(
            f"{row.dataset} on {row.instrument}, seed {row.seed}: the data have the hash {row.data_hash}, "
            f"but the {against} reference was scored on {row.data_hash_reference}, so they cannot be ranked"
        )


def check_version(version: int, theirs: pd.DataFrame, against: str) -> None:
    for other in set(theirs["version"]) - {version}:
        raise InputError(f"the tasks are version {version}, but the {against} reference has version {other}")
