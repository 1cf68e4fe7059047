"""Tables of results, on the terminal and as CSV."""

from pathlib import Path

import pandas as pd

from prismless.cli.terminal import note
from prismless.files.writers import as_text, write_table

_MOST_ROWS = 40


def show(table: pd.DataFrame) -> None:
    """The first rows, on stdout."""
    first = table.head(_MOST_ROWS)
    # pandas writes a missing flag as <NA>, whatever na_rep says.
    first = first.assign(
        **{name: first[name].astype("string").fillna("-") for name in first.select_dtypes("boolean")}
    )
    print(first.to_string(index=False, float_format="{:.4g}".format, na_rep="-"))
    if len(table) > _MOST_ROWS:
        print(f"and {len(table) - _MOST_ROWS:,} more rows")


def save(table: pd.DataFrame, path: Path) -> None:
    texts = [name for name in table if pd.api.types.is_string_dtype(table[name])]
    write_table(table.assign(**{name: table[name].map(as_text) for name in texts}), path)
    note(f"wrote {path}")
