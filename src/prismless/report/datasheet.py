"""An instrument's datasheet, as text and as one figure."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from prismless.analysis.datasheet import Datasheet
from prismless.instruments.sensitivity import USABLE_SENSITIVITY
from prismless.report.wording import axis_label, axis_units, listed, literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LISTED = 8
_MOST_CURVES = 16


def describe(sheet: Datasheet) -> str:
    units, labels, width = sheet.axis.units, sheet.instrument.channel, sheet.correlation_width
    gains = [f"{gain:.3g}" for gain in sheet.singular_values]
    facts = {
        "usable range": f"{sheet.axis.values[0]:g}-{sheet.axis.values[-1]:g} {units}",
        "bandwidth": f"{sheet.bandwidth:.4g} {units}",
        "singular values": f"{listed(gains, _MOST_LISTED)}; the least is {gains[-1]}",
        "correlation width": f"{width:.3g} {units} at half maximum (half width {width / 2:.3g} {units})"
        if np.isfinite(width)
        else "wider than the range",
        "coherence": f"{sheet.coherence:.4f}, the largest cosine between two channels",
        "dead channels": listed([str(label) for label in labels[sheet.dead]], _MOST_LISTED),
        "duplicate channels": listed(
            [f"{first} = {second}" for first, second in labels[sheet.duplicates]], _MOST_LISTED
        ),
    }
    headings = {
        "snr_db": "SNR (dB)",
        "independent_channels": "independent channels",
        "resolution": f"resolution ({units})",
        "bandwidth_to_resolution": "bandwidth / resolution",
        "dense_resolution": f"in a dense spectrum ({units})",
    }
    table = sheet.performance.reset_index()[list(headings)].rename(columns=headings)
    lines = [f"{name:<20}{value}" for name, value in facts.items()]
    spaces = {name: len(name) + 1 for name in table}
    return "\n".join(
        [*lines, "", table.to_string(index=False, float_format="{:.3g}".format, na_rep="-", col_space=spaces)]
    )


def draw(sheet: Datasheet, title: str) -> Figure:
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    from prismless.report.figures.style import log_scale
    from prismless.report.plots import response_image

    figure = Figure((13, 7.2), layout="constrained")
    response, usable, cosines, gains, correlation, resolution = figure.subplots(2, 3).ravel()
    instrument, label, units = sheet.instrument, axis_label(sheet.axis), axis_units(sheet.axis)
    figure.suptitle(literal(f"{title}: {instrument.channels} channels, {instrument.axis}"))
    if instrument.channels <= _MOST_CURVES:
        response.plot(instrument.axis.values, instrument.response.T, lw=1)
        response.set(xlabel=label, ylabel="response")
    else:
        response_image(response, instrument)
    response.set_title("Response")

    low, high = sheet.axis.values[[0, -1]]
    usable.plot(instrument.axis.values, sheet.sensitivity, "k", lw=1)
    usable.axvspan(low, high, color="C0", alpha=0.12, lw=0)
    usable.axhline(USABLE_SENSITIVITY, color="0.5", ls=":")
    usable.set(title=f"Usable over {low:.5g}-{high:.5g} {units}", xlabel=label, ylabel="relative sensitivity")
    usable.set_ylim(bottom=0)
    _draw_cosines(figure, cosines, sheet)

    values = sheet.singular_values
    gains.plot(np.arange(len(values)) + 1, values, "k.-", lw=0.8, ms=4)
    colours = colormaps["viridis"](np.linspace(0, 0.85, len(sheet.performance)))
    for colour, (snr_db, row) in zip(colours, sheet.performance.iterrows(), strict=True):
        gains.axhline(row["noise"], color=colour, lw=1)
        count = f" {row['independent_channels']:g} at {snr_db:g} dB"
        gains.text(0, row["noise"], count, va="bottom", fontsize=8, transform=gains.get_yaxis_transform())
        resolution.plot(sheet.local_resolution[snr_db], ".-", color=colour, ms=3, label=f"{snr_db:g} dB")
    gains.set(title="Singular values above the noise", xlabel="number", ylabel="relative to the largest")
    least, most = sheet.performance["noise"].agg(["min", "max"])
    gains.set_ylim(np.clip(values[-1], least / 50, least) / 2, 2 * max(1, most))
    gains.xaxis.get_major_locator().set_params(integer=True)
    log_scale(gains)
    resolution.set(title="Resolution", xlabel=label, ylabel=f"width of a line ({units})", xlim=(low, high))
    resolution.set_ylim(bottom=0)
    resolution.legend(fontsize=8, ncols=2)

    width = sheet.correlation_width
    shifts = np.arange(len(sheet.correlation)) * sheet.axis.widths[0]
    correlation.plot(shifts, sheet.correlation, "k", lw=1)
    correlation.plot([0, width / 2], [0.5, 0.5], "C3", marker="|")
    correlation.set(xlabel=f"shift ({units})", ylabel="correlation", xlim=(0, np.fmin(6 * width, shifts[-1])))
    correlation.set_title(f"Correlation width {width:.3g} {units}" if np.isfinite(width) else "Correlation")
    return figure


def _draw_cosines(figure: Figure, panel: Any, sheet: Datasheet) -> None:
    rows = np.arange(len(sheet.cosines) + 1) + 0.5
    figure.colorbar(
        panel.pcolormesh(rows, rows, sheet.cosines, vmin=0, vmax=1, rasterized=True), label="cosine"
    )
    marks = {"dead": (sheet.dead, sheet.dead, "x"), "duplicate": (*sheet.duplicates.T, ".")}
    for name, (first, second, marker) in marks.items():
        if len(first):
            panel.plot(first + 1, second + 1, marker, color="red", label=name)
            panel.legend(fontsize=8, loc="lower right")
    panel.set(title=f"Coherence {sheet.coherence:.4f}", xlabel="channel", ylabel="channel")
    panel.locator_params(integer=True)
