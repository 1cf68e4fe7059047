"""Fitting a method: prepare the examples, learn, tune and finish. The benchmark takes the same steps."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from prismless.arrays.rows import rms, second_moment
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.datasets.generic import generic_spectra
from prismless.errors import InputError
from prismless.instruments.instrument import Instrument
from prismless.methods import registry
from prismless.methods.contract import Method, Progress, Training, no_progress
from prismless.methods.sensing import Sensing, unit_readings
from prismless.model.examples import Examples, prepare
from prismless.model.fitted import Level
from prismless.model.model import Model
from prismless.model.tuning import PAIRS, Tuner, stand_ins


class Unsuitable(InputError):
    """The method has no meaning on this instrument, or without examples."""


def fit(
    method: str,
    instrument: Instrument,
    spectra: ArrayLike | xr.Dataset | None = None,
    measurements: ArrayLike | xr.Dataset | None = None,
    snr_db: float | None = None,
    seed: int = 0,
    *,
    groups: ArrayLike | None = None,
    validation: ArrayLike | xr.Dataset | None = None,
    calibrate: bool | Mapping[str, Any] = True,
    device: str = "cpu",
    progress: Progress = no_progress,
    **settings: Any,
) -> Model:
    """Fit the named method to an instrument.

    spectra: examples of what will be measured, at any scale.
    measurements: real readings of those spectra. They set the noise level, and settings are tuned on them.
    snr_db: the mean square of `A x` over the noise variance. Without it, each reading's noise is estimated.
    groups: a label for each example; examples that share one are never split between training and validation.
    validation: spectra to tune on. By default a fifth of the examples is held out.
    calibrate: whether pairs first calibrate an instrument that is not calibrated yet, or the options to use.
    """
    if snr_db is not None and not snr_db > -np.inf:
        raise InputError(f"snr_db must be a number, or inf for no noise; it is {snr_db}")
    chosen = registry.create(method, **settings)
    examples = prepare(instrument, spectra, measurements, seed, groups, validation, calibrate)
    model = learn(method, chosen, examples, seed, device, progress)
    tuner = Tuner(model, examples, progress=progress)
    levels = tuner.levels(snr_db)
    return finish(model, examples, levels + tuner.spare_levels(levels[0]))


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
        raise Unsuitable(f"{name} does not apply: {reason}")
    if method.needs_spectra and examples.spectra is None:
        raise Unsuitable(f"{name} needs example spectra")
    training = replace(_training(examples, seed), device=device, progress=progress)
    matrix = training.sensing.matrix
    # Generic spectra keep a small library from passing off whatever it lacks as noise.
    generic = generic_spectra(examples.instrument.axis, PAIRS, named_rng(seed, "moment"))
    typical = generic if training.spectra is None else training.spectra
    moment, broad = (second_moment(unit_readings(matrix, rows) @ matrix.T) for rows in (typical, generic))
    moment += broad / len(typical)
    return Model(name, method, examples.instrument, method.learn(training), moment, seed=seed)


def finish(model: Model, examples: Examples, levels: tuple[Level, ...]) -> Model:
    """The tuned model, with the held-out examples added to the others if its method can do that."""
    model = replace(model, levels=levels)
    if not examples.held.any():
        return model
    return replace(model, state=model.method.absorb(model.state, _training(examples, model.seed).validation))


def _training(examples: Examples, seed: int) -> Training:
    sensing, held = Sensing.of(examples.instrument), examples.held

    def at_unit_scale(spectra: Floats) -> tuple[Floats, Any]:
        """The spectra that the instrument can see, scaled together so that the median reading is 1."""
        size = rms(spectra @ sensing.matrix.T)
        if not size.any():
            raise InputError("no example spectrum gives the instrument any signal")
        return spectra[size > 0] / np.median(size[size > 0]), size > 0

    if examples.spectra is None:
        return Training(sensing, None, at_unit_scale(stand_ins(examples, seed))[0], seed=seed)
    spectra, visible = at_unit_scale(examples.spectra)
    held, groups = held[visible], examples.groups[visible]
    validation = spectra[held] if held.any() else at_unit_scale(stand_ins(examples, seed))[0]
    return Training(sensing, spectra[~held], validation, groups[~held], seed)
