"""Fitting a method: prepare the examples, learn from them, and tune for the noise."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from prismless.arrays.rows import evenly, rms, second_moment
from prismless.arrays.seeds import named_rng
from prismless.datasets.generic import generic_spectra
from prismless.errors import InputError
from prismless.instruments.instrument import Instrument
from prismless.instruments.noise import SnrReference, check_snr
from prismless.methods import registry
from prismless.methods.contract import Method, Progress, no_progress
from prismless.methods.sensing import unit_readings
from prismless.model.examples import Examples, prepare
from prismless.model.model import Model
from prismless.model.tuning import PAIRS, Tuner, training_of

# A model keeps this many of its examples, which is enough to say how well an export stands in for it.
_KEPT_EXAMPLES = 128
# An example's edge value holds for about this share of the range beyond its last band.
_FADE = 0.05
NEEDS_EXAMPLES = "it needs example spectra"


class Unsuitable(InputError):
    """The method has no meaning on this instrument, or without examples."""

    def __init__(self, method: str, reason: str) -> None:
        super().__init__(method, reason)
        self.method, self.reason = method, reason

    def __str__(self) -> str:
        return f"{self.method} does not apply: {self.reason}"


def fit(
    method: str | Method | type[Method],
    instrument: Instrument | None,
    spectra: ArrayLike | xr.Dataset | Examples | None = None,
    measurements: ArrayLike | xr.Dataset | None = None,
    snr_db: float | None = None,
    seed: int = 0,
    *,
    dark: ArrayLike | None = None,
    exposure: Any = None,
    saturation: float | None = None,
    groups: ArrayLike | None = None,
    validation: ArrayLike | xr.Dataset | None = None,
    calibrate: bool | Mapping[str, Any] = True,
    wavelength: ArrayLike | None = None,
    wavenumber: ArrayLike | None = None,
    tune: bool = True,
    device: str = "cpu",
    progress: Progress = no_progress,
    **settings: Any,
) -> Model:
    """Fit a method to an instrument: learn from any examples, and tune its settings.

    Parameters
    ----------
    method : str, Method or subclass of Method
        A name such as "auto", the method itself, or where its class is: `module:Class` or `file.py:Class`.
    instrument : Instrument or None
        None builds one from `spectra` and `measurements`.
    spectra : (sample, band) array or Dataset, optional
        Examples of what will be measured, at any scale.
        The result of `prismless.model.examples.prepare` is used as it is.
    measurements : (sample, channel) array or Dataset, optional
        Real readings of those spectra. They set the noise level, and settings are tuned on them.
    snr_db : float, optional
        The mean square of `A x` over the noise variance. Without it, each reading's noise is estimated.
    seed : int
        The same seed gives the same model.
    dark : (channel,) or (frame, channel) array, optional
        A reading without light, or frames to average. `measurements` are then raw.
    exposure : array, dict or str, optional
        The exposure of `measurements`, in any form that `Model.reconstruct` takes. The model remembers what
        it divided out, and then needs the same settings of later readings.
    saturation : float, optional
        The count from which a channel is clipped. The model remembers it. By default a converter's full
        scale, such as 4095, is recognised.
    groups : (sample,) array, optional
        A label for each example. Examples that share one are never split between training and validation.
    validation : (sample, band) array or Dataset, optional
        Spectra to tune on. By default a fifth of the examples is held out.
    calibrate : bool or dict
        Whether pairs first calibrate the instrument, or the options to use.
    wavelength, wavenumber : (band,) array, optional
        The bands of an instrument that is built from pairs. By default they are those of `spectra`.
    tune : bool
        False stops before tuning. `prismless.model.fitting.tuned` then finishes the one learned model for
        any number of noise levels.
    device : str
        Where networks are trained: "cpu" or "cuda".
    progress : callable, optional
        Called with the name of a long step and the fraction of it that is done.
    **settings
        Settings of the method. One that is given is not tuned.

    Returns
    -------
    Model
        Call its `reconstruct` on readings, or `save` it. Printing it shows the settings that it uses.

    Raises
    ------
    InputError
        If the input is malformed, or the method does not apply to this instrument or without examples.

    Examples
    --------
    >>> import prismless as pl
    >>> instrument = pl.instruments.thin_film(rounds=0)
    >>> library = pl.datasets.load("gaussian", instrument.axis, count=100)["spectrum"].values
    >>> model = pl.fit("wiener", instrument, spectra=library[1:], snr_db=50)
    >>> model.reconstruct(instrument.measure(library[0]))["spectrum"].shape
    (350,)
    """
    check_snr(snr_db)
    name, chosen = registry.chosen(method, settings)
    if isinstance(spectra, Examples):
        examples = spectra
    else:
        examples = prepare(
            instrument,
            spectra,
            measurements,
            seed,
            groups,
            validation,
            calibrate,
            dark,
            exposure,
            saturation,
            wavelength=wavelength,
            wavenumber=wavenumber,
        )
    model = learn(name, chosen, _with_any_light_beyond(examples, seed), seed, device, progress)
    return tuned(model, examples, snr_db, progress=progress) if tune else model


def tuned(
    model: Model,
    examples: Examples,
    snr_db: float | None,
    *,
    pairs: int = PAIRS,
    reference: SnrReference = "readings",
    spare_levels: bool = True,
    progress: Progress = no_progress,
) -> Model:
    """The last step of `fit`: the model that `fit(..., tune=False)` learned, tuned for a noise level.

    pairs: the most validation pairs for one level. reference: what `snr_db` is measured against.
    spare_levels: whether to tune also for readings that will come with a `noise_std` of their own.
    """
    examples = _with_any_light_beyond(examples, model.seed)
    tuner = Tuner(model, examples, pairs, reference, progress)
    levels = tuner.levels(snr_db)
    model = replace(model, levels=levels + (tuner.spare_levels(levels[0]) if spare_levels else ()))
    if not examples.held.any():
        return model
    # Now that tuning is over, a method may learn from the held-out examples too.
    return replace(model, state=model.method.absorb(model.state, training_of(examples, model.seed)))


def learn(
    name: str,
    method: Method,
    examples: Examples,
    seed: int = 0,
    device: str = "cpu",
    progress: Progress = no_progress,
) -> Model:
    """The part of fitting that does not depend on the noise level."""
    if reason := method.unsuitable(examples.instrument):
        raise Unsuitable(name, reason)
    if method.needs_spectra and examples.spectra is None:
        raise Unsuitable(name, NEEDS_EXAMPLES)
    training = replace(training_of(examples, seed), device=device, progress=progress)
    matrix, scale = training.sensing.matrix, training.reading_scale
    # Generic spectra keep a small library from passing off whatever it lacks as noise.
    generic = generic_spectra(examples.instrument.axis, PAIRS, named_rng(seed, "moment"))
    typical = generic if training.spectra is None else training.spectra
    moment, broad = (second_moment(unit_readings(matrix, rows) @ matrix.T) for rows in (typical, generic))
    moment += broad / len(typical)
    rows = evenly(len(examples.held), _KEPT_EXAMPLES)
    kept = (None if each is None else each[rows] for each in (examples.spectra, examples.readings))
    return Model(name, method, examples.instrument, method.learn(training), moment, (), seed, scale, *kept)


def _with_any_light_beyond(examples: Examples, seed: int) -> Examples:
    """The examples, fading into generic spectra where they were not measured, which may hold anything."""
    if examples.spectra is None or examples.covered is None or examples.covered.all():
        return examples
    spectra, covered = examples.spectra, np.flatnonzero(examples.covered)
    bands = np.arange(len(examples.covered))
    generic = generic_spectra(examples.instrument.axis, len(spectra), named_rng(seed, "beyond"))
    generic *= (rms(spectra[:, covered]) / rms(generic))[:, None]
    own = np.exp(-((np.abs(bands - bands.clip(covered[0], covered[-1])) / (_FADE * len(bands))) ** 2))
    return replace(examples, spectra=own * spectra + (1 - own) * generic)
