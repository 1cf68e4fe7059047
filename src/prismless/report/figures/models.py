"""Figures of instruments and of what methods have learned."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from prismless.arrays.axis import axis_of
from prismless.arrays.rows import evenly
from prismless.instruments.instrument import Instrument
from prismless.report.figures.style import TRUTH, Picture, log_scale, looks, panels
from prismless.report.plots import matrices, response_image
from prismless.report.wording import axis_label

_MOST_SNAPSHOTS = 4


def response(instrument: Instrument, name: str) -> Picture:
    figure, (image, curves) = panels(2, 2, (4.0, 3.1))
    response_image(image, instrument)
    # The paper draws the 15th and 30th of its 36 filters.
    for channel in np.unique(np.maximum(instrument.channels * np.array([15, 30]) // 36, 1)):
        curves.plot(instrument.axis.values, instrument.response[channel - 1], label=f"channel {channel}")
    curves.set(xlabel=axis_label(instrument.axis), ylabel="response")
    curves.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    caption = f"{instrument.channels} channels, {instrument.axis}."
    return Picture(f"instrument_{name}", figure, f"Response matrix: {name}", caption)


def calibration(instrument: Instrument, learned: xr.Dataset, name: str, title: str) -> Picture:
    fits = {"calibrated, first fold": "fitted_response", "every entry fitted to the pairs": "fitted_matrix"}
    fitted = {label: instrument.replace(response=learned[key].values) for label, key in fits.items()}
    figure = matrices({"as given": instrument, **fitted})
    caption = (
        "The scores use each fold's calibration. The matrix on the right is fitted to all tested "
        "pairs, for the eye only."
    )
    return Picture(f"calibration_{name}", figure, f"Calibration: {title}", caption)


def dictionaries(models: xr.Dataset, name: str, title: str) -> Iterator[Picture]:
    distinct: dict[bytes, str] = {}
    for key in map(str, models):
        if key.endswith(".dictionary"):
            distinct.setdefault(models[key].values.tobytes(), key)
    if not distinct:
        return
    axis = axis_of(models)
    figure, axes = panels(len(distinct), 3, (2.9, 2.3), sharex=True)
    for panel, key in zip(axes, distinct.values(), strict=True):
        atoms = models[key].values
        atoms = atoms / np.maximum(np.abs(atoms).max(axis=1, keepdims=True), np.finfo(float).tiny)
        mesh = panel.pcolormesh(
            axis.edges, np.arange(len(atoms) + 1), atoms, cmap="RdBu_r", vmin=-1, vmax=1, rasterized=True
        )
        panel.set(title=key.removesuffix(".dictionary"), ylabel="atom")
    figure.colorbar(mesh, ax=list(axes), label="value over the atom's peak", shrink=0.7)
    figure.supxlabel(axis_label(axis), size="medium")
    caption = (
        "One row an atom. Learned atoms are sorted by their peak, and a dictionary that methods "
        "share is drawn once."
    )
    yield Picture(f"dictionaries_{name}", figure, f"Dictionaries: {title}", caption)


def training(models: xr.Dataset, name: str, title: str) -> Iterator[Picture]:
    networks = [
        key.removesuffix(".history.epoch") for key in map(str, models) if key.endswith(".history.epoch")
    ]
    if not networks:
        return
    axis = axis_of(models)
    styles = looks(networks)
    networks = list(styles)
    figure, (curves, *axes) = panels(1 + len(networks), 2, (3.9, 2.8))
    for panel, method in zip(axes, networks, strict=True):
        epoch, train, validation, snapshots, snapshot_epoch, truth = (
            models[f"{method}.history.{key}"].values
            for key in ("epoch", "train_rmse", "validation_rmse", "snapshots", "snapshot_epoch", "truth")
        )
        curves.plot(epoch, validation, color=styles[method]["color"], label=method)
        curves.plot(epoch, train, ":", color=styles[method]["color"])
        panel.plot(axis.values, truth, **TRUTH)
        shown = evenly(len(snapshots), _MOST_SNAPSHOTS)
        for index, colour in zip(shown[::-1], ("#0b1f5e", "#1f8a9e", "#7fbf4d", "#f0b030"), strict=False):
            panel.plot(
                axis.values,
                snapshots[index],
                color=colour,
                lw=0.9,
                label=f"epoch {snapshot_epoch[index]:g}",
                zorder=2 + index,
            )
        panel.set(title=method, xlabel=axis_label(axis))
        panel.legend(fontsize="small")
    curves.set(title="learning curves", xlabel="epoch", ylabel="error")
    log_scale(curves)
    curves.legend()
    caption = (
        "Validation (solid) and training (dotted) error, and one validation spectrum as training goes on. "
        "The error is the relative error, or the RMSE for a network that learns from exact readings."
    )
    yield Picture(f"training_{name}", figure, f"Training: {title}", caption)
