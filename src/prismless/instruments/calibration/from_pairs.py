"""Calibrating an instrument from reference spectra and their readings."""

from __future__ import annotations

import json
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
)

from prismless.arrays.types import Floats
from prismless.errors import InputError, validating
from prismless.instruments.calibration.covariance import residual_covariance
from prismless.instruments.calibration.matrix_fit import MatrixProblem, projected_steps, roughness
from prismless.instruments.calibration.response_fit import ResponseFit, fit_response
from prismless.instruments.instrument import Instrument
from prismless.instruments.noise import whitening
from prismless.instruments.pairs import Pairs

if TYPE_CHECKING:
    import xarray as xr

Fit = Literal["auto", "response", "matrix", "blend"]
_BLENDS = (0.0, 0.25, 0.5, 0.75, 1.0)
_ALONG_CHANNELS = (0.0, 1e-4, 1e-2, 1.0)
_ALONG_BANDS = (1e-6, 1e-4, 1e-2, 1.0, 1e2, 1e4)
# A free matrix also absorbs errors of the reference spectra, which harms reconstruction.
_WORTHWHILE = 0.8


class Settings(BaseModel):
    """How a calibration is made. A calibrated instrument keeps them in `physics.attrs["calibration"]`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    fit: Fit = "auto"
    blend: Annotated[float, Field(ge=0, le=1)] | None = None
    smoothness: tuple[NonNegativeFloat, PositiveFloat] | None = None
    anchored: bool | None = None
    steps: PositiveInt | None = None
    geometry: bool = True


def calibrate(
    instrument: Instrument,
    spectra: ArrayLike | xr.Dataset,
    measurements: ArrayLike | xr.Dataset,
    groups: ArrayLike | None = None,
    *,
    fit: Fit = "auto",
    blend: float | None = None,
    smoothness: float | tuple[float, float] | None = None,
    anchored: bool | None = None,
    steps: int | None = None,
    geometry: bool = True,
) -> Instrument:
    """`instrument`, fitted to pairs of spectra and readings, with the covariance of what it gets wrong.

    groups: a label for each pair. Cross-validation, which sets whatever is left as None, keeps groups whole.
    fit: "response" fits a smooth gain for each band, "matrix" every entry, and "blend" a mean of the two.
        "auto" is "blend" where that predicts held-out readings at least 20% better than "response".
    blend: the share of the matrix fit, from 0 to 1.
    smoothness: the matrix fit's penalties along (channels, bands), relative to the data, or one for both.
    anchored: whether they apply to the departure from the response fit instead of to the matrix itself.
    steps: take this many of Larsen's gradient steps from the response fit instead of solving to the optimum.
    geometry: also fit a Fabry-Perot camera's gap error and mirror bow.
    """
    both: Any = (smoothness, smoothness) if isinstance(smoothness, int | float) else smoothness
    with validating("calibrate: "):
        settings = Settings(
            fit=fit, blend=blend, smoothness=both, anchored=anchored, steps=steps, geometry=geometry
        )
    if blend is not None and fit in ("response", "matrix"):
        raise InputError(f"calibrate: blend has no meaning with fit={fit!r}")
    if steps and (anchored or fit not in ("matrix", "blend")):
        raise InputError("calibrate: steps needs fit='matrix' or 'blend', and is never anchored")
    return _calibrated(instrument, Pairs.checked(instrument, spectra, measurements, groups), settings)


def held_out_readings(
    instrument: Instrument,
    calibrated: Instrument,
    spectra: ArrayLike | xr.Dataset,
    measurements: ArrayLike | xr.Dataset,
    groups: ArrayLike | None = None,
) -> Floats:
    """The calibration's own readings (sample, channel), with errors as large as those of new materials.

    `calibrated` fits its pairs too well, and whitens their residuals too well, to tune a method on them.
    So each residual comes from a calibration without its group, and is moved from that one's noise
    covariance to the final one's.
    """
    pairs = Pairs.checked(instrument, spectra, measurements, groups)
    if "calibration" not in calibrated.physics.attrs:
        raise InputError("the second instrument must be the result of calibrate")
    settings = Settings(**json.loads(calibrated.physics.attrs["calibration"]))
    readings = calibrated.measure(pairs.spectra)
    colour = np.linalg.inv(whitening(calibrated.replace(offset=False)))
    for held in pairs.folds:
        other = _calibrated(instrument, pairs[~held], settings)
        residuals = pairs.readings[held] - other.measure(pairs.spectra[held])
        visible = pairs.visible(residuals)
        readings[held] += visible @ whitening(other.replace(offset=False)) @ colour + residuals - visible
    return readings


def _calibrated(instrument: Instrument, pairs: Pairs, settings: Settings) -> Instrument:
    physical = fit_response(instrument, pairs, settings.geometry)
    result, residuals = physical.instrument, physical.held_out_residuals(pairs)
    if settings.fit != "response":
        search = _MatrixSearch(physical, pairs)
        chosen, blended = search.best(settings)
        asked_for = settings.fit != "auto" or settings.blend is not None
        if chosen.blend and (asked_for or pairs.error(blended) < _WORTHWHILE * pairs.error(residuals)):
            settings, residuals, result = chosen, blended, result.replace(response=search.response(chosen))
        else:
            settings = Settings(fit="response", geometry=settings.geometry)
    physics = result.physics.assign_attrs(calibration=settings.model_dump_json())
    return result.replace(
        noise_covariance=residual_covariance(result, residuals, pairs.groups), physics=physics
    )


class _MatrixSearch:
    """The matrix fit on weighted pairs. Background and offsets are those of the response fit."""

    def __init__(self, physical: ResponseFit, pairs: Pairs) -> None:
        self._physical, self._pairs = physical, pairs
        weighted = pairs.spectra * pairs.weights[:, None]
        # The spectra's mean curvature is 1, so that penalties have no units.
        self._weights = pairs.weights[:, None] / np.sqrt(np.sum(weighted**2) / weighted.shape[1])
        self._spectra = pairs.spectra * self._weights
        self._channel_modes = np.linalg.eigh(roughness(physical.instrument.channels))

    def _targets(self, response: Floats, background: Floats, anchored: bool) -> tuple[Floats, Floats]:
        """The matrix that the fit departs from, and the weighted readings that are left for it to explain."""
        pairs, anchor = self._pairs, response * anchored
        misses = pairs.visible(pairs.readings - pairs.spectra @ response.T - background)
        return anchor, misses * self._weights + self._spectra @ (response - anchor).T

    def best(self, settings: Settings) -> tuple[Settings, Floats]:
        """The open settings that predict held-out readings best, and those residuals. A ≥ 0 is left out."""
        pairs, given = self._pairs, settings.smoothness
        blends = (
            [1.0] if settings.fit == "matrix" else _BLENDS if settings.blend is None else [settings.blend]
        )
        anchors = [settings.anchored]
        if settings.anchored is None:
            anchors = [False] if settings.fit == "matrix" or settings.steps else [False, True]
        physical = self._physical.held_out_residuals(pairs)
        best = (np.inf, settings, physical)
        for along_bands in given[1:] if given else _ALONG_BANDS:
            options = list(product(given[:1] if given else _ALONG_CHANNELS, map(bool, anchors)))
            changes = np.zeros((len(options), *physical.shape))
            for held, model in zip(pairs.folds, self._physical.without_fold, strict=True):
                problem = MatrixProblem(self._spectra[~held], self._channel_modes, along_bands)
                for change, (along_channels, anchored) in zip(changes, options, strict=True):
                    anchor, targets = self._targets(model[:, :-1], model[:, -1], anchored)
                    matrix = anchor + problem.unconstrained(targets[~held], along_channels)
                    change[held] = pairs.spectra[held] @ (matrix - model[:, :-1]).T
            for (change, (along_channels, anchored)), blend in product(
                zip(changes, options, strict=True), blends
            ):
                if (error := pairs.error(residuals := physical - blend * change)) < best[0]:
                    chosen = {
                        "blend": blend,
                        "smoothness": (along_channels, along_bands),
                        "anchored": anchored,
                    }
                    best = (error, settings.model_copy(update=chosen), residuals)
        return best[1:]

    def response(self, settings: Settings) -> Floats:
        assert settings.smoothness is not None and settings.blend is not None
        start, (along_channels, along_bands) = self._physical.instrument.response, settings.smoothness
        anchor, targets = self._targets(start, self._physical.instrument.background, bool(settings.anchored))
        if settings.steps:
            matrix = projected_steps(
                start, self._spectra, targets, along_channels, along_bands, settings.steps
            )
        else:
            # A device with differential channels has a response of both signs.
            lowest = -anchor - (np.inf if start.min() < 0 else 0)
            problem = MatrixProblem(self._spectra, self._channel_modes, along_bands)
            matrix = anchor + problem.bounded(targets, along_channels, lowest)
        return (1 - settings.blend) * start + settings.blend * matrix
