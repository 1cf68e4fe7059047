"""The figure of `prismless calibrate`: the matrix, what moved, and the residuals before and after."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from prismless.calibration.record import Record
from prismless.instruments.instrument import Instrument
from prismless.instruments.response_curve import ResponseCurve
from prismless.report.plots import response_image

# The title, the unit and its factor for each correction that channels have for themselves.
_OWN = {
    "gain": ("Gain", "change (%)", 100),
    "shift": ("Wavelength shift", "nm", 1),
    "width": ("Width", "change (%)", 100),
    "dark": ("Dark level", "counts", 1),
}
_COLOURS = {"before": "0.6", "after": "#0060a8"}
_ACROSS = 3


def what_moved(instrument: Instrument) -> Figure:
    """The calibrated matrix, and a panel for each thing that its record holds."""
    record = Record.of(instrument) if instrument.calibration else Record()
    own = [name for name in _OWN if name in record.channels]
    curve = instrument.sensor.curve if "curve" in record.moved else None
    count = 1 + len(own) + (curve is not None) + ("after" in record.channels)
    across = 2 if count == 4 else min(count, _ACROSS)
    down = -(-count // across)
    figure = Figure((1 + 4.2 * across, 3.3 * down), layout="constrained")
    panels = (figure.add_subplot(down, across, place + 1) for place in range(count))
    response_image(image := next(panels), instrument)
    image.set(title="Calibrated matrix")
    channels = np.arange(1, instrument.channels + 1)
    for name in own:
        title, unit, factor = _OWN[name]
        (panel := next(panels)).bar(
            channels, factor * np.array(record.channels[name]), color=_COLOURS["after"]
        )
        _over_channels(panel, title, unit)
    if curve is not None:
        _curve(next(panels), curve)
    if "after" in record.channels:
        panel = next(panels)
        for when in (when for when in _COLOURS if when in record.channels):
            panel.plot(
                channels, 100 * np.array(record.channels[when]), ".-", color=_COLOURS[when], label=when
            )
        title = "Residuals of the fitted light" if record.groups == 1 else "Residuals of held-out pairs"
        _over_channels(panel, title, "% of a typical reading")
        panel.set_ylim(bottom=0)
        panel.legend(frameon=False)
    return figure


def _over_channels(panel: Any, title: str, unit: str) -> None:
    panel.set(title=title, xlabel="channel", ylabel=unit)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    panel.axhline(0, color="black", linewidth=0.6)


def _curve(panel: Any, curve: ResponseCurve) -> None:
    counts = np.linspace(0, curve.full_scale, 101)[1:]
    panel.plot(counts, 100 * (counts / curve.linear(counts) - 1), color=_COLOURS["after"])
    panel.axhline(0, color="black", linewidth=0.6)
    panel.set(
        title="Response curve", xlabel="counts above the dark level", ylabel="departure from linear (%)"
    )
