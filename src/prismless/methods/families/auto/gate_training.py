"""Training the gate of `auto` by stacking: on the experts' answers for spectra that they have not seen."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from prismless.arrays.groups import deal
from prismless.arrays.profiles import gaussian
from prismless.arrays.rows import evenly, rms
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Flags, Floats
from prismless.datasets.generic import generic_spectra
from prismless.methods.contract import Batch, State, Training
from prismless.methods.families.auto import gate
from prismless.methods.families.auto.panel import Answers, Panel
from prismless.methods.families.gp.belief import CALIBRATION_DRAWS
from prismless.methods.noise_evidence import SENSOR_NOISE, NonNegativeFit, at_typical_noise
from prismless.methods.pairs import all_pairs
from prismless.methods.sensing import Sensing, unit_readings

# Readings are simulated with white noise of a stated SNR, and with shot noise too at an unstated one.
_STATED_DB = (120, 65, 50, 40, 30, 20, 10)
_UNSTATED_DB = (60, 50, 40, 32, 49, 48)
_GAIN_ERRORS = {49: 0.02, 48: 0.1}
_STATED_SPREAD = 0.3
_SIMULATED = 576
_MOST_PAIRS = 384
_STEPS = 20
_STEP_HEIGHT = 0.25
_LASER_EVERY = 10
_TRIAL_LASERS = 24
# A laser that is put in the wrong band has a relative error of over 1.
_RESOLVED = 0.2
# With fewer validation spectra than this, every example takes a turn at being held out.
_ENOUGH_VALIDATION = 150
_FOLDS = 4
_FOLDS_OF_PAIRS = 8
# The gate also meets generic spectra, which count as this many examples, and never as less than this share.
_GENERIC_WORTH = 6
_LEAST_GENERIC_SHARE = 0.05
# The penalty on the gate's slopes, times the number of different spectra that it meets.
RIDGE = 0.1
# Real pairs of one group share their errors, so their penalty is stiffer, and is divided among groups.
_RIDGE_OF_PAIRS = 2.0

PanelOf = Callable[[Training | None], Panel]
"""The experts, taught by these examples in place of their own if any are given."""


@dataclass(frozen=True, eq=False)
class Case:
    """Answers with their truth. Errors are compared among the cases of one kind."""

    answers: Answers
    truth: Floats
    kind: Floats


def train_gate(panel_of: PanelOf, training: Training, effort: float, refit: bool) -> tuple[State, list[Case]]:
    """The gate, and the cases of any real pairs. refit: whether the experts can be taught again quickly."""
    rng, count = named_rng(training.seed, "gate"), max(int(_SIMULATED * min(effort, 1)), 96)
    examples, panel = all_pairs(training), panel_of(None)
    real = training.readings is not None and training.validation_groups is not None
    own: list[Case] = []
    distinct = 0 if training.spectra is None else len(training.validation)
    if training.validation_groups is not None and (real or (refit and distinct < _ENOUGH_VALIDATION)):
        assert examples.spectra is not None
        distinct = len(examples.spectra)
        for others, held in _folds(examples, _FOLDS_OF_PAIRS if real else _FOLDS):
            taught = panel_of(others)
            if real:
                own.append(_real(taught, examples, held))
            else:
                own += _simulated(taught, examples.spectra[held], int(count * held.mean() * 0.8) + 1, rng)
            training.progress("blending", len(own) / (len(own) + 2))
    elif distinct:
        own = _simulated(panel, training.validation, count * 4 // 5, rng)
    generic = generic_spectra(training.sensing.instrument.axis, count // 5 if own else count, rng)
    generic[::2] = _irregular(generic[::2], rng)
    if panel.has("nnls"):
        generic[::_LASER_EVERY] = lasers(generic[::_LASER_EVERY].shape, rng)
    share = max(_GENERIC_WORTH / (_GENERIC_WORTH + distinct), _LEAST_GENERIC_SHARE)
    cases = [(_simulated(panel, generic, len(generic), rng), share), *([(own, 1 - share)] if own else [])]
    training.progress("blending", 1.0)
    features = np.vstack([case.answers.features for some, _ in cases for case in some])
    errors = np.vstack([worth * _relative_errors(some, training) for some, worth in cases])
    ridge = RIDGE / min(distinct or count, count)
    slope_ridge = _RIDGE_OF_PAIRS / len(np.unique(examples.groups)) if real else ridge / 2
    found = gate.fit_gate(features, errors, slope_ridge, ridge / 10)
    return found, own if real else []


def lasers(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Pairs of lines that are narrower than a band, as no generic line is."""
    places = rng.uniform(0, shape[1] - 1, (2, shape[0], 1))
    return np.sum(rng.random(places.shape) * gaussian((np.arange(shape[1]) - places) / 0.8, reach=5), axis=0)


def resolves_lasers(sensing: Sensing) -> bool:
    """Whether a plain non-negative fit finds most lasers to within a band, at a usual sensor's noise."""
    rng = named_rng("lasers")
    truth = unit_readings(sensing.matrix, lasers((_TRIAL_LASERS, sensing.instrument.bands), rng))
    readings = truth @ sensing.matrix.T
    found = NonNegativeFit(sensing.matrix)(readings + 2 * SENSOR_NOISE * rng.standard_normal(readings.shape))[
        2
    ]
    return bool(np.sum(rms(found - truth) < _RESOLVED * rms(truth)) > _TRIAL_LASERS / 2)


def _irregular(spectra: Floats, rng: np.random.Generator) -> Floats:
    """With steps and uneven lines, as real ones have. Generic spectra have the form that `peaks` assumes."""
    steps = rng.standard_normal(spectra.shape) * (rng.random(spectra.shape) < _STEPS / spectra.shape[1])
    walk = gaussian_filter1d(np.cumsum(steps, axis=1), spectra.shape[1] / 100, mode="nearest")
    return spectra * np.exp(_STEP_HEIGHT * walk)


def _folds(examples: Training, most: int) -> Iterator[tuple[Training, Flags]]:
    """For each fold of groups, the other examples and its own."""
    assert examples.groups is not None
    folds = deal(examples.groups, most, examples.seed)
    for fold in np.unique(folds):
        arrays = {name: getattr(examples, name) for name in ("spectra", "readings")}
        kept = {name: rows[folds != fold] for name, rows in arrays.items() if rows is not None}
        yield replace(examples, **kept), folds == fold


def _real(panel: Panel, pairs: Training, held: Flags) -> Case:
    assert pairs.spectra is not None and pairs.readings is not None and pairs.held_out_readings is not None
    size = rms(pairs.held_out_readings)[:, None] + 1e-300
    truth, rows = pairs.spectra / size, np.flatnonzero(held)
    rows = rows[evenly(len(rows), int(_MOST_PAIRS * held.mean()) + 1)]
    batch = at_typical_noise(pairs.held_out_readings / size, truth @ pairs.sensing.matrix.T)
    batch = replace(batch, size=size[:, 0], draws=CALIBRATION_DRAWS)
    answers = panel(batch[rows], replace(batch, readings=pairs.readings / size)[rows])
    return Case(answers, truth[rows], np.zeros(len(rows)))


def _simulated(panel: Panel, spectra: Floats, count: int, rng: np.random.Generator) -> list[Case]:
    cases, levels = [], np.array(_STATED_DB + _UNSTATED_DB)
    spectra = spectra[np.resize(rng.permutation(len(spectra)), count)]
    kinds, sensing = np.resize(rng.permutation(len(levels)), count), panel.gp.sensing
    for stated in (True, False):
        if not (chosen := (kinds < len(_STATED_DB)) == stated).any():
            continue
        truth, noise = spectra[chosen], 10 ** (-levels[kinds[chosen]] / 20)
        clean = truth @ sensing.matrix.T
        errors = rng.standard_normal(clean.shape)
        if not stated:
            light = np.sqrt(np.abs(truth @ sensing.instrument.response.T))
            errors = errors / 2 + _unit((light * rng.standard_normal(light.shape)) @ sensing.projection.T)
        readings = clean + (noise * rms(clean))[:, None] * errors
        signal = truth @ sensing.instrument.response.T / sensing.gain
        gain_errors = np.array([_GAIN_ERRORS.get(level, 0) for level in levels[kinds[chosen]]])[:, None]
        readings += (gain_errors * signal * rng.standard_normal(signal.shape)) @ sensing.projection.T
        batch = Batch(_unit(readings), noise, _STATED_SPREAD if stated else np.inf)
        cases.append(Case(panel(batch), truth / (rms(readings)[:, None] + 1e-300), kinds[chosen]))
    return cases


def _unit(rows: Floats) -> Floats:
    return rows / (rms(rows)[:, None] + 1e-300)


def _relative_errors(cases: list[Case], training: Training) -> Floats:
    """(sample, expert, band), such that the best expert's errors of each kind have the same sum."""
    truth, kind = np.vstack([case.truth for case in cases]), np.concatenate([case.kind for case in cases])
    errors = np.vstack([case.answers.spectra for case in cases]) - truth[:, None]
    errors = (errors / (rms(truth)[:, None, None] + 1e-300))[..., training.scored]
    for each in (kinds := np.unique(kind)):
        errors[kind == each] /= len(kinds) * rms(errors[kind == each]).sum(axis=0).min() + 1e-300
    return errors
