"""Training the gate of `auto` by stacking: on answers for spectra that the experts have not seen."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.groups import deal
from prismless.arrays.profiles import gaussian
from prismless.arrays.rows import evenly, rms
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Flags, Floats
from prismless.datasets.generic import generic_spectra
from prismless.instruments.matrix_error import MatrixError
from prismless.methods.contract import Batch, Pairs, Training
from prismless.methods.families.auto.experts import has_held_out_pairs
from prismless.methods.families.auto.gate import Gate
from prismless.methods.families.auto.panel import Answers, Panel
from prismless.methods.intervals import CALIBRATION_DRAWS
from prismless.methods.noise_evidence import at_typical_noise
from prismless.methods.sensing import Sensing

# The most readings to train on, which take a second or two.
_READINGS = 576
# With fewer validation spectra than this, every example takes a turn at being held out.
_ENOUGH_VALIDATION = 150
# The gate also meets generic spectra, which count as this many examples, and never as less than this share.
_GENERIC_WORTH = 6
_LEAST_GENERIC_SHARE = 0.15
# The penalty on the gate's slopes, times the number of different spectra that it meets.
RIDGE = 0.1
# Errors are divided by this power of that of `gp`. At 0 a few hopeless readings set the gate.
_EVENNESS = 0.7
# The conditions of the simulated readings: the SNR in dB, the error of each channel's gain, and whether the
# SNR is stated. Stated noise is white. The others are those of real sensors, with mostly shot noise.
_CONDITIONS = np.array(
    [(snr_db, 0, 1) for snr_db in (120, 65, 50, 40, 30, 20, 10)]
    + [(60, 0, 0), (50, 0, 0), (40, 0, 0), (32, 0, 0), (49, 0.02, 0), (48, 0.1, 0)]
)

PanelOf = Callable[[Pairs | None], Panel]
"""The experts, with these examples in place of their own if any are given."""


@dataclass(frozen=True, eq=False)
class Case:
    """Readings with their answers and true spectra. Errors are compared within each condition."""

    batch: Batch
    answers: Answers
    truth: Floats
    condition: NDArray[np.intp]


def train_gate(
    panel_of: PanelOf, training: Training, odds_on_pairs: Floats, effort: float, can_fold: bool
) -> tuple[Gate, list[Case]]:
    """The gate, and the cases of any real pairs.

    odds_on_pairs: each expert's starting log odds, if there are real pairs.
    can_fold: whether `panel_of` can make the experts forget an example, which a network cannot.
    """
    rng, count = named_rng(training.seed, "gate"), int(_READINGS * np.clip(effort, 1 / 6, 1))
    examples, panel, real = training.all_pairs, panel_of(None), has_held_out_pairs(training)
    own: list[Case] = []
    distinct = 0 if training.spectra is None else len(training.validation)
    if real or (can_fold and 0 < len(training.validation_set) < _ENOUGH_VALIDATION):
        # Pairs are few, so each fold holds out only an eighth of their groups.
        distinct, folds = len(examples), deal(examples.groups, 8 if real else 4, training.seed)
        for done, fold in enumerate(np.unique(folds), 1):
            held, taught = examples[folds == fold], panel_of(examples[folds != fold])
            most = int(0.8 * count * len(held) / distinct) + 1
            own += (
                [_real(taught, examples, folds == fold, most)]
                if real
                else _simulated(taught, held.spectra, most, rng)
            )
            training.progress("blending", done / (folds.max() + 2))
    elif distinct:
        own += _simulated(panel, training.validation, int(0.8 * count), rng)
    generic = _any_light(training.sensing.instrument.axis, count // 5 if own else count, rng)
    # With real pairs, train the gate almost on them alone: later samples will resemble them.
    share = 0.05 if real else max(_GENERIC_WORTH / (_GENERIC_WORTH + distinct), _LEAST_GENERIC_SHARE)
    sets = [(_simulated(panel, generic, len(generic), rng), share), *([(own, 1 - share)] if own else [])]
    training.progress("blending", 1.0)

    cases = [case for some, _ in sets for case in some]
    features = {
        name: np.concatenate([case.answers.features[name] for case in cases])
        for name in cases[0].answers.features
    }
    errors = np.vstack([weight * _relative_errors(some, training.scored) for some, weight in sets])
    if not real:
        ridge = RIDGE / min(distinct or count, count)
        return Gate.fitted(features, errors, ridge, ridge), []
    # Real pairs of one group share their errors, so their penalty is stiffer, and is divided among groups.
    # An expert's average weight takes less evidence to learn than how that varies between readings.
    groups = len(np.unique(examples.groups))
    ridges = 20 * RIDGE / groups, 3 * RIDGE / (groups * distinct) ** 0.5
    return Gate.fitted(features, errors, *ridges, start=odds_on_pairs), own


def _real(panel: Panel, pairs: Pairs, held: Flags, most: int) -> Case:
    """At most `most` of the held pairs, at the noise level of all the pairs."""
    assert pairs.readings is not None and pairs.held_out_readings is not None
    size = rms(pairs.held_out_readings)[:, None] + 1e-300
    truth, rows = pairs.spectra / size, np.flatnonzero(held)[evenly(held.sum(), most)]
    batch = at_typical_noise(pairs.held_out_readings / size, truth @ panel.gp.sensing.matrix.T)
    batch = replace(batch, size=size[:, 0], draws=CALIBRATION_DRAWS)[rows]
    answers = panel(batch, replace(batch, readings=(pairs.readings / size)[rows]))
    return Case(batch, answers, truth[rows], np.zeros(len(rows), np.intp))


def _simulated(panel: Panel, spectra: Floats, count: int, rng: np.random.Generator) -> list[Case]:
    readings = _readings_of(spectra, panel.gp.sensing, count, rng)
    return [Case(batch, panel(batch), truth, condition) for batch, truth, condition in readings]


def _relative_errors(cases: list[Case], scored: Flags) -> Floats:
    """(sample, expert, band), such that the best expert's errors have the same sum in each condition."""
    truth = np.vstack([case.truth for case in cases])
    condition = np.concatenate([case.condition for case in cases])
    errors = np.vstack([case.answers.spectrum for case in cases]) - truth[:, None]
    errors = (errors / (rms(truth)[:, None, None] + 1e-300))[..., scored]
    for each in (conditions := np.unique(condition)):
        # gp has no error at all on a laser outside the scored bands. That reading must not outweigh the rest.
        of_gp = rms(errors[condition == each, :1])
        errors[condition == each] /= (np.maximum(of_gp, 0.03 * of_gp.mean()) + 1e-300)[..., None] ** _EVENNESS
        least = rms(errors[condition == each]).sum(axis=0).min()
        errors[condition == each] /= len(conditions) * least + 1e-300
    return errors


def _any_light(axis: SpectralAxis, count: int, rng: np.random.Generator) -> Floats:
    """Generic spectra, of which every second is roughened and every tenth is a pair of lasers.

    As they come, generic spectra have the very form that `peaks` assumes, and the gate would overrate it. The
    roughness is about twenty rounded steps, each of about a quarter of the spectrum's height.
    """
    from scipy.ndimage import gaussian_filter1d

    spectra, bands = generic_spectra(axis, count, rng), len(axis)
    steps = rng.standard_normal(spectra[::2].shape) * (rng.random(spectra[::2].shape) < 20 / bands)
    spectra[::2] *= np.exp(0.25 * gaussian_filter1d(steps.cumsum(axis=1), bands / 100, mode="nearest"))
    first = rng.uniform(0, bands - 1, (len(spectra[::10]), 1))
    places = np.array([first, (first + bands ** rng.random(first.shape)) % (bands - 1)])
    lasers = rng.random(places.shape) * gaussian((np.arange(bands) - places) / 0.8, reach=5)
    spectra[::10] = lasers.sum(axis=0)
    return spectra


def _readings_of(
    spectra: Floats, sensing: Sensing, count: int, rng: np.random.Generator
) -> Iterator[tuple[Batch, Floats, NDArray[np.intp]]]:
    """`count` readings in all, as batches with their true spectra and the index of each one's condition."""
    spectra = spectra[np.resize(rng.permutation(len(spectra)), count)]
    conditions = np.resize(rng.permutation(len(_CONDITIONS)), count)
    snr_db, gain_error, is_stated = _CONDITIONS.T
    matrix_error = MatrixError(sensing.instrument, background=False)
    # A stated level is seldom known better than to about 30%.
    for stated, spread in ((True, 0.3), (False, np.inf)):
        if not (chosen := is_stated[conditions] == stated).any():
            continue
        truth, condition = spectra[chosen], conditions[chosen]
        clean, signal = truth @ sensing.matrix.T, truth @ sensing.instrument.response.T / sensing.gain
        noise, errors = 10 ** (-snr_db[condition] / 20), rng.standard_normal(clean.shape)
        if not stated:
            shot = (np.sqrt(np.abs(signal)) * rng.standard_normal(signal.shape)) @ sensing.projection.T
            errors = errors / 2 + shot / (rms(shot)[:, None] + 1e-300)
        readings = clean + (noise * rms(clean))[:, None] * errors
        gain_errors = gain_error[condition, None] * rng.standard_normal(signal.shape)
        device_errors = gain_errors * signal + matrix_error.draw(truth / sensing.gain, rng)
        readings += device_errors @ sensing.projection.T
        size = rms(readings)[:, None] + 1e-300
        yield (
            Batch(
                readings / size,
                np.hypot(noise, matrix_error.level(truth / sensing.gain) / size[:, 0]),
                spread,
            ),
            truth / size,
            condition,
        )
