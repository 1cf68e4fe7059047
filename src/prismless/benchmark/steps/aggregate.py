"""The cases' tables, joined."""

import pandas as pd

from prismless.benchmark.columns import COLUMNS, DICTIONARY_FIT
from prismless.benchmark.job import Job


def run(job: Job) -> None:
    for name, columns in (COLUMNS | {"dictionary_fit": DICTIONARY_FIT}).items():
        # As text, so that no number is rounded twice.
        parts = [pd.read_csv(path, dtype=str, keep_default_na=False) for path in job.inputs[name]]
        job.write_table(name, pd.concat([pd.DataFrame(columns=columns), *parts]))
