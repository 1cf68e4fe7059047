"""`calibrate`, which takes whatever a lab has."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from prismless.arrays.types import Floats
from prismless.errors import InputError
from prismless.instruments.calibration.for_fitting import on_raw_pairs
from prismless.instruments.calibration.from_pairs import calibration
from prismless.instruments.calibration.record import Fit, Record, Settings, Shifted
from prismless.instruments.instrument import Instrument
from prismless.instruments.pairs import Pairs
from prismless.instruments.raw import Raw, linear_readings

if TYPE_CHECKING:
    import xarray as xr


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
    """`instrument`, moved as far as the measurements call for, with what is left of its error.

    `instruments.describe` says what was fitted. Where no gain can be shown, the matrix stays as given.

    instrument: None builds a matrix from the pairs alone, on the bands of `wavelength`, `wavenumber` or
        the spectra.
    spectra: a reference spectrum for each measurement, or one for all of them.
    groups: a label for each pair. Held-out checks keep groups whole, and identical spectra are one group.
    library: in place of `spectra`, examples of the kind of light that was measured. Only gains are fitted.
    dark: a reading without light, or several such frames. The measurements still hold that level.
    exposure, saturation: as in `fit`.
    shifted: whether a wavelength shift is the "matrix"'s or the "references"'; "auto" decides by its size.
    fit: "auto" fits every layer that the data call for. Larsen's fits are "response", a smooth gain for each
        band; "matrix", every entry; and "blend", a mean of the two.
    blend: the share of the matrix fit, from 0 to 1.
    smoothness: the matrix fit's penalties along (channels, bands), relative to the data, or one for both.
    anchored: whether they apply to the departure from the response fit instead of to the matrix itself.
    steps: take this many of Larsen's gradient steps from the response fit instead of solving to the optimum.
    geometry: whether to fit the parameters of a physical model.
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
        calibrated = partial(calibration, groups=groups, **settings)
        return on_raw_pairs(calibrated, instrument, spectra, measurements, raw, **axis).instrument
    from prismless.instruments.calibration.unknown_light import from_unknown_light

    if instrument is None:
        raise InputError("readings of unknown light can only correct a matrix that is given")
    unused = [name for name, value in settings.items() if value != Settings.model_fields[name].default]
    unused += [name for name, value in (axis | {"groups": groups}).items() if value is not None]
    if unused:
        raise InputError(f"calibrate: `{unused[0]}` is for pairs; with a library only the gains are fitted")
    linear = linear_readings(instrument, measurements, raw)
    return from_unknown_light(linear.instrument, linear.readings[~linear.clipped.any(axis=1)], library)


def held_out_readings(
    instrument: Instrument | None,
    calibrated: Instrument,
    spectra: ArrayLike | xr.Dataset,
    measurements: ArrayLike | xr.Dataset,
    groups: ArrayLike | None = None,
) -> Floats:
    """The calibration's own readings (sample, channel), with errors as large as those of new materials.

    `calibrated` fits its pairs too well, and whitens their residuals too well, to tune a method on them.
    """
    options = Record.of(calibrated).model_dump(include=set(Settings.model_fields))
    if instrument is None:
        options[calibrated.axis.kind] = calibrated.axis.values
    again = calibration(instrument, spectra, measurements, groups, **options)
    given = Pairs.checked(calibrated, spectra, measurements, groups).spectra
    return calibrated.predict(given) + again.held_out - again.instrument.predict(again.spectra)
