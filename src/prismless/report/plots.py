"""The figures that the command line draws with `--plot`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure

from prismless.arrays.atomic import replacing
from prismless.arrays.axis import SpectralAxis, axis_of
from prismless.arrays.rows import evenly
from prismless.arrays.types import Floats
from prismless.arrays.units import ABSORBANCES
from prismless.files.writers import sample_names
from prismless.instruments.instrument import Instrument
from prismless.report import pictures
from prismless.report.wording import axis_label, literal

if TYPE_CHECKING:
    import pandas as pd

    from prismless.analysis.evaluation import Comparison

_MOST_PANELS = 24
_PIXELS_SHOWN = 6
_MOST_PIXELS_A_SIDE = 1024
_VALUES_AT_ONCE = 2**25


def save(figure: Figure, path: Path) -> None:
    # Journals refuse the Type 3 fonts that a PDF gets by default.
    with replacing(path) as partial, rc_context({"pdf.fonttype": 42}):
        figure.savefig(partial, dpi=150)


def spectra(result: xr.Dataset) -> Figure:
    """A panel for each spectrum, or for some spread over the batch; beside a cube's, its picture."""
    axis, flags = axis_of(result), result["converged"]
    is_image = flags.ndim == 2 and min(flags.shape) > 1
    if is_image:
        along = (np.arange(_PIXELS_SHOWN) + 0.5) / _PIXELS_SHOWN
        shown = list(dict.fromkeys(tuple(int(part * size) for size in flags.shape) for part in along))
    else:
        shown = [np.unravel_index(index, flags.shape) for index in evenly(flags.size, _MOST_PANELS)]
    places = [dict(zip(flags.dims, index, strict=True)) for index in shown]
    figure, panels, beside = _panels(len(places), is_image)
    for number, (panel, place) in enumerate(zip(panels, places, strict=True)):
        one, colour = result.isel(place), f"C{number * is_image}"
        labels = {name: flags[name][[index]] for name, index in place.items()}
        alone = flags.isel({name: [index] for name, index in place.items()}).assign_coords(labels)
        flagged = not one["converged"] or one.get("misfit", False)
        panel.plot(axis.values, one["spectrum"], "--" if flagged else "-", color=colour, lw=1.3)
        if "lower" in one:
            panel.fill_between(axis.values, one["lower"], one["upper"], color=colour, alpha=0.2, lw=0)
        _finish(panel, axis, _short(sample_names(alone)[0]) + (" (flagged)" if flagged else ""))
    attrs = result["spectrum"].attrs
    is_ratio = attrs.get("quantity") == "ratio" and attrs.get("units") not in ABSORBANCES
    quantity = "ratio to the reference" if is_ratio else "spectrum"
    _label(panels, axis, quantity, attrs.get("units"))
    part = f": {len(shown)} of {flags.size:,} spectra" if flags.size > len(shown) else ""
    figure.suptitle(
        literal(result.attrs["method"]) + part + (", with 95% intervals" if "lower" in result else "")
    )
    if is_image:
        _picture(beside, result["spectrum"], axis, places)
    return figure


def overlay(comparison: Comparison, table: pd.DataFrame) -> Figure:
    """Each spectrum over its reference, with its errors."""
    shown, axis = evenly(len(table), _MOST_PANELS), comparison.axis
    figure, panels, _ = _panels(len(shown))
    for panel, index in zip(panels, shown, strict=True):
        panel.plot(axis.values, comparison.reference[index], "k", lw=1, label="reference")
        panel.plot(axis.values, comparison.spectrum[index], "C3", lw=1.3, label="reconstruction")
        if comparison.bounds is not None:
            bounds = comparison.bounds[:, index]
            panel.fill_between(axis.values, *bounds, color="C3", alpha=0.18, lw=0, label="95% interval")
        row = table.iloc[index]
        scores = f"error {row['relative_error']:.1%}" + f", R² {row['r2']:.3f}" * bool(np.isfinite(row["r2"]))
        _finish(panel, axis, f"{_short(comparison.names[index])}\n{scores}")
    scaled = "" if comparison.factor is None else ", scaled"
    _label(panels, axis, f"spectrum{scaled}", comparison.units)
    part = f"{len(shown)} of {len(table):,} spectra" if len(table) > len(shown) else None
    entries = panels[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside upper center", ncols=3, frameon=False, fontsize=9, title=part)
    return figure


def lines(axis: SpectralAxis, spectra: Floats, table: pd.DataFrame) -> Figure:
    """Each spectrum around its known lines."""
    shown, axis = evenly(len(table), _MOST_PANELS), SpectralAxis(axis.nm)
    figure, panels, _ = _panels(len(shown))
    for panel, index in zip(panels, shown, strict=True):
        known, resolved = table["lines"].iloc[index], table["resolved"].iloc[index]
        for position in known:
            panel.axvline(position, color="k", ls=":", lw=1)
        panel.plot(axis.values, spectra[index], "C3", lw=1.3)
        _finish(panel, axis, f"{_short(table.index[index])}\n{'resolved' if resolved else 'not resolved'}")
        margin = max(2 * np.ptp(known), 20 * axis.widths.mean())
        panel.set_xlim(
            max(min(known) - margin, axis.values.min()), min(max(known) + margin, axis.values.max())
        )
    _label(panels, axis, "spectrum", None)
    return figure


def lasers(axis: SpectralAxis, spectra: Floats, sweep: pd.DataFrame) -> Figure:
    """A sweep of lasers as one overlay, above the error of each one's position and its width."""
    figure = Figure((8, 5.5), layout="constrained")
    top, errors, widths = figure.subplots(3, sharex=True, height_ratios=(2.5, 1, 1))
    colours = colormaps["turbo"](0.1 + 0.8 * sweep["position"].rank(pct=True))
    top.vlines(sweep["position"], 0, 1.05, color="0.6", ls=":", lw=0.8)
    for spectrum, colour in zip(spectra, colours, strict=True):
        top.plot(axis.values, spectrum / (np.nanmax(spectrum, initial=0) or 1), color=colour, lw=1.2)
    errors.axhline(0, color="0.6", lw=0.8)
    errors.scatter(sweep["position"], sweep["error"], c=colours, s=18)
    widths.scatter(sweep["position"], sweep["width"], c=colours, s=18)
    _finish(top, axis, f"{len(sweep):,} lasers; dotted lines mark their true positions")
    _finish(errors, axis, f"mean position error {sweep['error'].abs().mean():.2g} {axis.units}")
    _finish(widths, axis, f"median full width at half maximum {sweep['width'].median():.2g} {axis.units}")
    widths.margins(y=0.2)
    top.set_ylabel("spectrum / its peak", fontsize=9)
    errors.set_ylabel(f"error ({axis.units})", fontsize=9)
    _label([widths], axis, "width", axis.units)
    return figure


def _panels(count: int, with_image: bool = False) -> tuple[Figure, list[Any], Any]:
    """A grid of `count` panels, and one of its full height on the left if asked."""
    across = min(count, 2 if count == 4 or with_image else 3 if count <= 9 else 4)
    down, (width, height) = -(-count // across), (3.6, 2.4) if count > 1 else (6.4, 3.8)
    figure = Figure((width * across + 7 * with_image, height * down + 0.5), layout="constrained")
    grid = figure.add_gridspec(down, across + with_image, width_ratios=[7] * with_image + [width] * across)
    panels = [figure.add_subplot(grid[n // across, n % across + with_image]) for n in range(count)]
    return figure, panels, figure.add_subplot(grid[:, 0]) if with_image else None


def _finish(panel: Any, axis: SpectralAxis, title: str) -> None:
    panel.update_datalim([(axis.values[0], 0)])
    panel.set_xlim(axis.values.min(), axis.values.max())
    panel.set_title(title, fontsize=9)
    panel.tick_params(labelsize=8)
    panel.locator_params(nbins=5)
    panel.ticklabel_format(useOffset=False, axis="x")
    panel.yaxis.offsetText.set(fontsize=8, horizontalalignment="right")
    panel.spines[["top", "right"]].set_visible(False)


def _label(panels: list[Any], axis: SpectralAxis, quantity: str, units: str | None) -> None:
    """Labels the first panel of each row, and the last of each column."""
    across = len({panel.get_subplotspec().colspan.start for panel in panels})
    for panel in panels[-across:]:
        panel.set_xlabel(axis_label(axis), fontsize=9)
    for panel in panels[::across]:
        panel.set_ylabel(quantity if units in (None, "1") else literal(f"{quantity} ({units})"), fontsize=9)


def _short(name: str) -> str:
    """Files of a series differ at either end of their names, so the middle is cut."""
    return literal(name if len(name) <= 36 else f"{name[:17]}…{name[-17:]}")


def matrices(instruments: dict[str, Instrument]) -> Figure:
    """Response matrices side by side. Each has its own scale, since a calibration may change the units."""
    figure = Figure((1 + 5.5 * len(instruments), 4.5), layout="constrained")
    panels = figure.subplots(1, len(instruments), squeeze=False, sharey=True)[0]
    for panel, (title, instrument) in zip(panels, instruments.items(), strict=True):
        response_image(panel, instrument)
        panel.set(title=title, ylabel="")
    panels[0].set_ylabel("channel")
    return figure


def response_image(panel: Any, instrument: Instrument) -> None:
    rows = np.arange(instrument.channels + 1) + 0.5
    mesh = panel.pcolormesh(instrument.axis.edges, rows, instrument.response, rasterized=True)
    panel.figure.colorbar(mesh, label="response")
    panel.set(xlabel=axis_label(instrument.axis), ylabel="channel")


def error_against_filters(filters: Sequence[int], errors: dict[str, Floats]) -> Figure:
    figure = Figure((6.5, 4.5), layout="constrained")
    panel = figure.subplots()
    for label, values in errors.items():
        panel.plot(filters, values, "o-", label=label)
    panel.set(xlabel="filters", ylabel="RMSE on held-out spectra", xticks=filters, ylim=(0, None))
    panel.legend(frameon=False)
    return figure


def _picture(panel: Any, cube: xr.DataArray, axis: SpectralAxis, places: list[dict[Any, Any]]) -> None:
    down, across = cube.dims[:2]
    step, weights = (
        -(-max(cube.shape[:2]) // _MOST_PIXELS_A_SIDE),
        pictures.primaries(axis).astype(cube.dtype),
    )
    # In strips, so that a cube on disk is never in memory.
    rows = step * max(_VALUES_AT_ONCE // (step * cube[0].size), 1)
    strips = [
        cube[start : start + rows].values[::step, ::step] @ weights for start in range(0, len(cube), rows)
    ]
    extent = (-0.5, cube.shape[1] - 0.5, cube.shape[0] - 0.5, -0.5)
    panel.imshow(pictures.displayed(np.vstack(strips), axis), extent=extent)
    panel.set_title("sRGB" if pictures.is_visible(axis) else "false colour: long waves are red", fontsize=9)
    panel.set_facecolor("mistyrose")  # Shows through failed pixels, which white would pass off as bright.
    for place in places:
        panel.plot(place[across], place[down], "o", mec="white", clip_on=False)
    panel.set(xlabel=literal(f"{across} (pixel)"), ylabel=literal(f"{down} (pixel)"))
