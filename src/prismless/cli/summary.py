"""What `reconstruct` says about its result: flags, noise, lines and colour."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from prismless.arrays.axis import axis_of
from prismless.cli.output import note, save_table, show_table
from prismless.cli.results import side_tables
from prismless.errors import InputError, brief
from prismless.files.image_results import IMAGE_RESULTS, flags_image
from prismless.files.writers import FLAGS, flags_path, sample_names

_MOST_NAMED = 5
# An image's lines and colours stay in its netCDF file.
_MOST_TABULATED = 100_000
_SIDE_TABLE_HEADINGS = (b"spectrum,position (", b"spectrum,cie_")


def summarise(result: xr.Dataset, output: Path, colours: dict[str, str]) -> None:
    """`colours` has the units of the colour quantities that the result holds."""
    total, bands = result["converged"].size, result.sizes["band"]
    noun = "spectrum" if total == 1 else "spectra"
    note(f"wrote {output}: {total:,} {noun} of {bands} bands, by {result.attrs['method']}")
    _note_noise(result)
    flags = result[[name for name in FLAGS if name in result]].compute()
    for flagged, meaning in (
        (~flags["converged"], "failed or did not converge"),
        (flags.get("misfit", False) & flags["converged"], "fit the instrument or the examples badly"),
        (flags.get("saturated", 0) * flags["converged"] > 0, "had saturated channels, which were ignored"),
    ):
        if count := int(flagged.sum()):
            names = np.array(sample_names(flagged))[flagged.values.ravel()] if flagged.ndim < 2 else []
            listed = f": {brief(names, _MOST_NAMED)}" if len(names) else ""
            note(f"warning: {count:,} of {total:,} {noun} {meaning}{listed}")
    if output.suffix.lower() == ".csv" and flags_path(output).exists():
        note(f"wrote {flags_path(output)}")
    if output.suffix.lower() in IMAGE_RESULTS:
        if flags_image(output).exists():
            note(f"wrote {flags_image(output)}")
        return
    for path in filter(_is_side_table, side_tables(output).values()):
        path.unlink()  # It describes an earlier result.
    if total > _MOST_TABULATED and output.suffix.lower() == ".nc":
        return
    if "line_position" in result:
        table = _lines(result)
        show_table(table) if len(table) else print("no lines were found")
        _save_beside(table, side_tables(output)["lines"])
    if colours:
        _colours(result, colours, side_tables(output)["colour"])


def _note_noise(result: xr.Dataset) -> None:
    """What the method left unexplained, and what it took for noise."""
    parts = []
    for name, label, form in (
        ("residual", "residual", "{:.2%} of the reading"),
        ("relative_noise", "noise found", "{:.2%} of the reading"),
        ("noise_std", "on a channel" if "relative_noise" in result else "noise found on a channel", "{:.3g}"),
    ):
        values = result[name].values.ravel() if name in result else np.array([])
        if len(values := values[np.isfinite(values)]):
            largest = f" (at most {form.split()[0].format(values.max())})" if len(values) > 1 else ""
            parts.append(f"{label} {form.format(np.median(values))}{largest}")
    if parts:
        note(("median " if result["converged"].size > 1 else "") + "; ".join(parts))


def _lines(result: xr.Dataset) -> pd.DataFrame:
    units = axis_of(result).units
    headings = {
        "line_position": f"position ({units})",
        "line_width": f"width ({units})",
        "line_height": "height",
        "line_shape": "Lorentzian share",
    }
    names = np.repeat(sample_names(result["converged"]), result.sizes["line"])
    table = pd.DataFrame(
        {"spectrum": names} | {headings[name]: result[name].values.ravel() for name in headings}
    )
    return table[np.isfinite(result["line_position"].values.ravel())]


def _colours(result: xr.Dataset, units: dict[str, str], path: Path) -> None:
    names = sample_names(result["converged"])
    table = pd.DataFrame({"spectrum": names} | {name: result[name].values.ravel() for name in units})
    quantities = [name for name in units if not name.endswith(("_lower", "_upper"))]
    shown = [
        {
            "spectrum": row["spectrum"] if name == quantities[0] else "",
            "quantity": name + (f" ({units[name]})" if units[name] != "1" else ""),
            "value": row[name],
        }
        | ({"95% from": row[f"{name}_lower"], "to": row[f"{name}_upper"]} if f"{name}_lower" in row else {})
        for _, row in table.head(1).iterrows()
        for name in quantities
    ]
    # Several spectra get a row each, which has no room for the intervals.
    show_table(pd.DataFrame(shown) if len(table) == 1 else table[["spectrum", *quantities]])
    _save_beside(table, path)


def _is_side_table(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(_SIDE_TABLE_HEADINGS)


def _save_beside(table: pd.DataFrame, path: Path) -> None:
    """The user did not choose this name, so only an earlier table of this kind is replaced."""
    if path.exists() and not _is_side_table(path):
        raise InputError(f"{path} is where a table of the result goes, and it holds something else")
    save_table(table, path)
