"""Fitting a method to an instrument: learn once, then tune for a noise level."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from prismless.arrays.resample import spectra_on
from prismless.arrays.rows import evenly, rms, second_moment
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Flags, Floats
from prismless.datasets.generic import generic_spectra
from prismless.errors import InputError
from prismless.instruments.instrument import Instrument, check_is_instrument
from prismless.instruments.noise import simulate
from prismless.instruments.pairs import group_numbers, paired_readings
from prismless.methods import registry
from prismless.methods.contract import NOISE_FLOOR, Batch, Progress, Training, Trial, no_progress
from prismless.methods.sensing import Sensing, unit_readings
from prismless.model.fitted import Level
from prismless.model.model import Model
from prismless.model.noise_level import NoiseEstimator

if TYPE_CHECKING:
    import xarray as xr

# Unknown noise is never taken to be none: readings saved in single precision have some.
_SNR_LADDER_DB = (115.0, 90.0, 70.0, 60.0, 50.0, 40.0, 30.0, 20.0, 10.0)
_TUNING_PAIRS = 192
_TUNING_PAIRS_A_RUNG = 48
_GENERIC_SPECTRA = 192
_FEWEST_TO_SPLIT = 6
# Bands that the instrument hardly sees would pull the tuning away from those that it does.
_LEAST_SENSITIVITY = 0.05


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
    device: str = "cpu",
    progress: Progress = no_progress,
    **settings: Any,
) -> Model:
    """Fit the named method to an instrument.

    spectra: examples of what will be measured, at any scale.
    measurements: real readings of those spectra. They set the noise level, and settings are tuned on them.
    snr_db: the mean square of `A x` over the noise variance. Without it, each reading's noise is estimated.
    groups: a label for each example; examples that share one are never split between training and validation.
    validation: spectra to tune on. By default a sixth of the examples is held out.
    """
    check_is_instrument(instrument)
    if snr_db is not None and not snr_db > -np.inf:
        raise InputError(f"snr_db must be a number, or inf for no noise; it is {snr_db}")
    examples = None if spectra is None else spectra_on(instrument.axis, spectra)
    if examples is None and measurements is not None:
        raise InputError("measurements are readings of the example spectra, so give spectra too")
    count = 0 if examples is None else len(examples)
    readings = None if measurements is None else paired_readings(instrument, spectra, measurements, count)
    labels = group_numbers(spectra, groups, count)
    held = _held_out(labels, seed) if validation is None else np.zeros(len(labels), dtype=bool)
    if validation is not None:
        held_spectra = spectra_on(instrument.axis, validation, "validation spectra")
    elif examples is None:
        held_spectra = generic_spectra(instrument.axis, _GENERIC_SPECTRA, named_rng(seed, "generic"))
    else:
        held_spectra = examples[held] if held.any() else examples
    training = None if examples is None else examples[~held]
    model = learn(method, instrument, training, held_spectra, labels[~held], seed, device, progress, settings)

    # A method that learned nothing from the examples can be tuned on them all.
    tuned_on = held if held.any() and model.learned_from_spectra else np.ones(len(labels), dtype=bool)
    targets = examples[tuned_on] if examples is not None and validation is None else held_spectra
    if examples is not None and readings is not None:
        model = tune(model, examples[tuned_on], readings[tuned_on])
    model = _tune_by_simulation(model, targets, snr_db, seed, progress)
    return absorb(model, held_spectra) if held.any() else model


def learn(
    name: str,
    instrument: Instrument,
    spectra: Floats | None,
    validation: Floats,
    groups: NDArray[np.intp] | None = None,
    seed: int = 0,
    device: str = "cpu",
    progress: Progress = no_progress,
    settings: Mapping[str, Any] | None = None,
) -> Model:
    """The part of fitting that does not depend on the noise level. The model needs `tune` before use."""
    method = registry.create(name, **settings or {})
    if reason := method.unsuitable(instrument):
        raise InputError(f"{name} does not apply: {reason}")
    if method.needs_spectra and spectra is None:
        raise InputError(f"{name} needs example spectra")
    sensing = Sensing.of(instrument)
    validation, _ = _at_unit_scale(sensing, validation)
    if spectra is not None:
        spectra, visible = _at_unit_scale(sensing, spectra)
        groups = np.arange(len(spectra)) if groups is None else groups[visible]
    state = method.learn(Training(sensing, spectra, validation, groups, seed, device, progress))
    # Generic spectra keep a small library from passing off whatever it lacks as noise.
    generic = generic_spectra(instrument.axis, _GENERIC_SPECTRA, named_rng(seed, "moment"))
    typical = generic if spectra is None else spectra
    moment, broad = (
        second_moment(unit_readings(sensing.matrix, rows) @ sensing.matrix.T) for rows in (typical, generic)
    )
    return Model(name, method, instrument, state, moment + broad / len(typical), seed=seed)


def tune(model: Model, spectra: Floats, measurements: Floats, scored: Flags | None = None) -> Model:
    """The model tuned on validation pairs, for their noise level. `scored` marks the bands that count."""
    trial = _trial(model, spectra, measurements, scored, _TUNING_PAIRS)
    return replace(model, levels=(_level(model, trial),))


def absorb(model: Model, validation: Floats) -> Model:
    """The tuned model with the validation spectra added to its examples, if its method can do that."""
    return replace(
        model, state=model.method.absorb(model.state, _at_unit_scale(model.sensing, validation)[0])
    )


def _tune_by_simulation(
    model: Model, spectra: Floats, snr_db: float | None, seed: int, progress: Progress
) -> Model:
    # Few spectra are repeated, each time with other noise.
    spectra = np.resize(named_rng(seed, "order").permutation(spectra), (_TUNING_PAIRS, spectra.shape[1]))

    def trial_at(level: float | Floats, pairs: int = _TUNING_PAIRS) -> Trial:
        readings = simulate(model.instrument, spectra, level, named_rng(seed, "tuning"))
        return _trial(model, spectra, readings, None, pairs)

    levels = list(model.levels)
    if snr_db is not None and not levels:
        levels = [_level(model, trial_at(snr_db))]
    if not model.method.estimates_noise:
        # A known noise level keeps a coarser ladder beside it, for readings that come with `noise_std`.
        rungs: tuple[float, ...] = _SNR_LADDER_DB
        if levels:
            rungs = tuple(rung for rung in rungs[::2] if abs(rung + 20 * np.log10(levels[0].noise)) > 10)
        for done, rung in enumerate(rungs, 1):
            levels.append(replace(_level(model, trial_at(rung, _TUNING_PAIRS_A_RUNG)), spread=np.inf))
            progress("tuning", done / len(rungs))
    elif not levels:
        trial = trial_at(np.resize(_SNR_LADDER_DB[:-1], len(spectra)))
        readings = trial.batch.readings
        batch = Batch(readings, NoiseEstimator(model.reading_moment)(readings), np.inf)
        levels = [_level(model, replace(trial, batch=batch))]
    return replace(model, levels=tuple(levels))


def _level(model: Model, trial: Trial) -> Level:
    noise = float(np.median(trial.batch.noise))
    return Level(noise, trial.batch.noise_spread, model.method.tune(model.state, trial))


def _trial(model: Model, spectra: Floats, measurements: Floats, scored: Flags | None, pairs: int) -> Trial:
    sensing = model.sensing
    readings = (measurements - model.instrument.background) @ sensing.projection.T
    usable = np.flatnonzero(readings.any(axis=1) & spectra.any(axis=1))
    if not len(usable):
        raise InputError("no validation spectrum gives the instrument any signal")
    chosen = usable[evenly(len(usable), pairs, down=True)]
    size = rms(readings[chosen])[:, None]
    readings, truth = readings[chosen] / size, spectra[chosen] * sensing.gain / size
    # Only the typical level reaches the method, never that of one spectrum.
    log_noise = np.log(np.clip(rms(readings - truth @ sensing.matrix.T), NOISE_FLOOR, 1.0))
    sampling_variance = 0.5 / readings.shape[1]
    spread = float(np.sqrt(max(log_noise.var() - sampling_variance, 0.0)))
    batch = Batch(readings, np.full(len(readings), np.exp(log_noise.mean())), spread)
    if scored is None:
        sensitivity = rms(model.instrument.response.T)
        scored = sensitivity >= _LEAST_SENSITIVITY * np.quantile(sensitivity, 0.9)
    return Trial(sensing, batch, truth, size[:, 0] / size.mean(), scored)


def _at_unit_scale(sensing: Sensing, spectra: Floats) -> tuple[Floats, Flags]:
    """The spectra that the instrument can see, scaled together so that the median reading is 1."""
    size = rms(spectra @ sensing.matrix.T)
    visible = size > 0
    if not visible.any():
        raise InputError("no example spectrum gives the instrument any signal")
    return spectra[visible] / np.median(size[visible]), visible


def _held_out(labels: NDArray[np.intp], seed: int) -> Flags:
    """Whole groups that make up about a sixth of the examples; none if there are too few to split."""
    distinct = np.unique(labels)
    if len(distinct) < _FEWEST_TO_SPLIT:
        return np.zeros(len(labels), dtype=bool)
    return np.isin(labels, named_rng(seed, "validation").permutation(distinct)[: len(distinct) // 6])
