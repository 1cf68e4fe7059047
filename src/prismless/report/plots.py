"""The figures that the command line draws with `--plot`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from prismless.arrays.axis import SpectralAxis, axis_of
from prismless.arrays.netcdf import replacing
from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.files.writers import sample_names
from prismless.instruments.instrument import Instrument

_MOST_CURVES = 6
_MOST_PIXELS_A_SIDE = 256


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as partial:
        figure.savefig(partial, dpi=150)


def spectra(result: xr.Dataset) -> Figure:
    """A few spectra spread over the batch, with their intervals; beside a cube's, its mean brightness."""
    axis, flags = axis_of(result), result["converged"]
    is_image = flags.ndim == 2 and min(flags.shape) > 1
    figure = Figure((12 if is_image else 8, 4.5), layout="constrained")
    panels = figure.subplots(1, 1 + is_image, squeeze=False)[0]
    # Evenly along a list, or along an image's diagonal.
    along = (np.arange(count := min(_MOST_CURVES, flags.size)) + 0.5) / count
    shown = dict.fromkeys(tuple(int(part * size) for size in flags.shape) for part in along)
    places = [dict(zip(flags.dims, index, strict=True)) for index in shown]
    for place in places:
        one = result.isel(place)
        labels = {name: flags[name][[index]] for name, index in place.items()}
        name = sample_names(
            flags.isel({name: [index] for name, index in place.items()}).assign_coords(labels)
        )[0]
        flagged = not one["converged"] or one.get("misfit", False)
        label = literal(name[:28]) + (" (flagged)" if flagged else "")
        (line,) = panels[-1].plot(axis.values, one["spectrum"], "--" if flagged else "-", lw=1.3, label=label)
        if "lower" in one:
            panels[-1].fill_between(
                axis.values, one["lower"], one["upper"], color=line.get_color(), alpha=0.18, lw=0
            )
    units = result["spectrum"].attrs.get("units", "1")
    quantity = "ratio to the reference" if result["spectrum"].attrs.get("quantity") == "ratio" else "spectrum"
    title = (
        f"{result.attrs['method']}: {len(shown)} of {flags.size:,} spectra"
        if flags.size > 1
        else result.attrs["method"]
    )
    panels[-1].set(
        xlabel=axis_label(axis),
        ylabel=quantity if units == "1" else literal(f"{quantity} ({units})"),
        title=title + (", with 95% intervals" if "lower" in result else ""),
    )
    panels[-1].margins(x=0)
    figure.legend(
        panels[-1].lines,
        [line.get_label() for line in panels[-1].lines],
        loc="outside right upper",
        frameon=False,
    )
    if is_image:
        _brightness(figure, panels[0], result["spectrum"], places)
    return figure


def matrices(instruments: dict[str, Instrument]) -> Figure:
    """Response matrices side by side. Each has its own scale, since a calibration may change the units."""
    figure = Figure((1 + 5.5 * len(instruments), 4.5), layout="constrained")
    panels = figure.subplots(1, len(instruments), squeeze=False, sharey=True)[0]
    for panel, (title, instrument) in zip(panels, instruments.items(), strict=True):
        rows = np.arange(instrument.channels + 1) + 0.5
        mesh = panel.pcolormesh(instrument.axis.edges, rows, instrument.response, rasterized=True)
        panel.set(title=title, xlabel=axis_label(instrument.axis))
        figure.colorbar(mesh, label="response")
    panels[0].set_ylabel("channel")
    return figure


def error_against_filters(filters: Sequence[int], errors: dict[str, Floats]) -> Figure:
    figure = Figure((6.5, 4.5), layout="constrained")
    panel = figure.subplots()
    for label, values in errors.items():
        panel.plot(filters, values, "o-", label=label)
    panel.set(xlabel="filters", ylabel="RMSE on held-out spectra", xticks=filters, ylim=(0, None))
    panel.legend(frameon=False)
    return figure


def _brightness(figure: Figure, panel: Any, cube: xr.DataArray, places: list[dict[Any, Any]]) -> None:
    down, across = cube.dims[:2]
    step = -(-max(cube.shape[:2]) // _MOST_PIXELS_A_SIDE)
    # Row by row, so that a cube on disk is never in memory.
    image = [rms(cube[row].values[::step]) for row in range(0, cube.shape[0], step)]
    extent = (-0.5, cube.shape[1] - 0.5, cube.shape[0] - 0.5, -0.5)
    figure.colorbar(panel.imshow(image, "gray", extent=extent), label="root mean square of the spectrum")
    for place in places:
        panel.plot(place[across], place[down], "o", mec="white", clip_on=False)
    panel.set(xlabel=literal(f"{across} (pixel)"), ylabel=literal(f"{down} (pixel)"))


def axis_label(axis: SpectralAxis) -> str:
    return f"{axis.kind} ({axis.units.replace('-1', '⁻¹')})"


def literal(text: str) -> str:
    """A user's name, which matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")
