"""`calibrate`, which takes whatever a lab has."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from prismless.arrays.axis import SpectralAxis, axis_of
from prismless.arrays.resample import spectra_on
from prismless.arrays.types import Floats
from prismless.calibration.from_pairs import Calibration, calibration, read_pairs, uncalibrated
from prismless.calibration.record import Fit, Record, Settings, Shifted
from prismless.calibration.references import check_range
from prismless.calibration.unknown_light import from_unknown_light
from prismless.errors import InputError, listening
from prismless.instruments.instrument import Instrument
from prismless.instruments.raw import Raw, linear_readings


def calibrate(
    instrument: Instrument | None,
    spectra: ArrayLike | xr.Dataset | None = None,
    measurements: ArrayLike | xr.Dataset | None = None,
    groups: ArrayLike | None = None,
    *,
    library: ArrayLike | xr.Dataset | None = None,
    dark: ArrayLike | None = None,
    exposure: Any = None,
    saturation: float | None = None,
    wavelength: ArrayLike | None = None,
    wavenumber: ArrayLike | None = None,
    shifted: Shifted = "auto",
    fit: Fit = "auto",
    blend: float | None = None,
    smoothness: float | tuple[float, float] | None = None,
    anchored: bool | None = None,
    steps: int | None = None,
    geometry: bool = True,
) -> Instrument:
    """Correct an instrument's matrix as far as the measurements call for, or build one from them.

    If no correction improves the fit, the matrix stays as given. `instruments.describe` says what was
    fitted.

    Parameters
    ----------
    instrument : Instrument or None
        None builds a matrix from the pairs alone.
    spectra : (sample, band) array or Dataset, optional
        A reference spectrum for each measurement, or one for all of them.
    measurements : (sample, channel) array or Dataset
        Raw readings.
    groups : (sample,) array, optional
        A label for each pair. Held-out checks keep groups whole, and identical spectra are one group.
    library : array or Dataset, optional
        In place of `spectra`, examples of the kind of light that was measured. Only gains are fitted.
    dark : array, optional
        A reading without light, or several such frames. The measurements still hold that level.
    exposure, saturation : optional
        As in `fit`.
    wavelength, wavenumber : (band,) array, optional
        The bands of the spectra, if there is no instrument and they have no axis of their own.
    shifted : {"auto", "matrix", "references"}
        Whose wavelengths are off, if a shift is found. "auto" decides by its size.
    fit : {"auto", "response", "matrix", "blend"}
        "auto" fits every correction that the data call for. The others are Larsen's fits: a smooth gain
        over the bands, every entry, and a mean of the two.
    blend : float, optional
        The share of the matrix fit, from 0 to 1.
    smoothness : float or (float, float), optional
        The matrix fit's penalties along the channels and the bands, relative to the data.
    anchored : bool, optional
        Whether they apply to the departure from the response fit instead of to the matrix itself.
    steps : int, optional
        Take this many of Larsen's gradient steps from the response fit instead of solving to the optimum.
    geometry : bool
        Whether to fit the parameters of a physical model.

    Returns
    -------
    Instrument
        With the error that is left, and a record of the calibration.

    Examples
    --------
    One lamp shows that the channels' gains have drifted by up to 3%:

    >>> import numpy as np
    >>> device = pl.instruments.thin_film(filters=12, rounds=0)
    >>> lamp = np.linspace(1, 2, device.bands)
    >>> readings = device.measure(lamp) * (1 + 0.03 * np.cos(np.arange(12)))
    >>> repaired = pl.calibrate(device, lamp, readings)
    >>> bool(np.allclose(repaired.measure(lamp), readings, rtol=0.003))
    True
    """
    if measurements is None or (spectra is None) == (library is None):
        raise InputError(
            "calibrate needs measurements, and either their spectra or a library of similar ones"
        )
    settings: dict[str, Any] = {
        "shifted": shifted, "fit": fit, "blend": blend, "smoothness": smoothness, "anchored": anchored,
        "steps": steps, "geometry": geometry,
    }  # fmt: skip
    axis = {"wavelength": wavelength, "wavenumber": wavenumber}
    raw = Raw(dark, exposure, saturation)
    if library is None:
        return calibration(instrument, spectra, measurements, groups, raw, **axis, **settings).instrument
    if instrument is None:
        raise InputError("readings of unknown light can only correct a matrix that is given")
    unused = [name for name, value in settings.items() if value != Settings.model_fields[name].default]
    unused += [name for name, value in (axis | {"groups": groups}).items() if value is not None]
    if unused:
        raise InputError(f"calibrate: `{unused[0]}` is for pairs; with a library only the gains are fitted")
    linear = linear_readings(instrument, measurements, raw)
    if linear.clipped.any(axis=1).all():
        raise InputError("every reading has saturated channels: expose them less")
    return from_unknown_light(linear.instrument, linear.readings[~linear.clipped.any(axis=1)], library)


def held_out_readings(
    instrument: Instrument | None,
    calibrated: Instrument,
    spectra: ArrayLike | xr.Dataset,
    measurements: ArrayLike | xr.Dataset,
    groups: ArrayLike | None = None,
    *,
    dark: ArrayLike | None = None,
    exposure: Any = None,
    saturation: float | None = None,
) -> Floats:
    """The calibration's own readings, with errors as large as those of new materials.

    A calibrated instrument fits its own pairs too well to tune a method on them.

    Parameters
    ----------
    instrument, spectra, measurements, groups, dark, exposure, saturation
        What `calibrate` was given.
    calibrated : Instrument
        What it returned.

    Returns
    -------
    (sample, channel) array
        Counts at the nominal exposure, as `calibrated.measure` gives them.
    """
    options, raw = (
        Record.of(calibrated).model_dump(include=set(Settings.model_fields)),
        Raw(dark, exposure, saturation),
    )
    if instrument is None:
        options[calibrated.axis.kind] = calibrated.axis.values
    again = calibration(instrument, spectra, measurements, groups, raw, **options)
    return calibrated.measure(again.spectra) + again.held_out - again.instrument.predict(again.spectra)


def check_references_cover(
    instrument: Instrument, references: xr.Dataset, measurements: Any, raw: Raw
) -> None:
    """Refuse references on a part of the instrument's bands if their readings hold light beyond them."""
    own = axis_of(references)
    inside = np.isin(instrument.axis.values, own.values)
    padded = np.zeros((references.sizes["sample"], instrument.bands))
    padded[:, inside] = spectra_on(SpectralAxis(instrument.axis.values[inside], own.kind), references)
    names = {"sample": references["sample"].values} if "sample" in references.coords else {}
    spectra = xr.DataArray(padded, {**names, **instrument.axis.coords()}, ("sample", "band"))
    # The calibration that follows gives any warnings about the readings.
    with listening(lambda _: None):
        check_range(*read_pairs(instrument, spectra, measurements, None, raw))


def calibrated_pairs(
    instrument: Instrument | None,
    spectra: Any,
    measurements: Any,
    groups: ArrayLike | None,
    raw: Raw,
    calibrate: bool | Mapping[str, Any],
    **axis: ArrayLike | None,
) -> Calibration:
    """The instrument and the pairs that a method is fitted on. The arguments are those of `fit`."""
    if calibrate is False:
        return uncalibrated(instrument, spectra, measurements, groups, raw)
    options: dict[str, Any] = {**axis, **({} if calibrate is True else calibrate)}
    if not isinstance(instrument, Instrument) or instrument.calibration is None:
        return calibration(instrument, spectra, measurements, groups, raw, **options)
    options.setdefault("shifted", Record.of(instrument).shifted)
    pairs = calibration(instrument, spectra, measurements, groups, raw, **options)
    if Record.of(pairs.instrument).moved:
        return pairs
    # The earlier calibration still holds, and so does its record.
    kept = pairs.instrument.replace(calibration=instrument.calibration, origin=instrument.origin)
    return replace(pairs, instrument=kept)
