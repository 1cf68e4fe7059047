"""Training the gates of `auto` by stacking: on the experts' answers for spectra that they have not seen."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.groups import deal
from prismless.arrays.rows import evenly, rms
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Flags, Floats
from prismless.methods.contract import Pairs, State, Training
from prismless.methods.families.auto.gate import RIDGE, Gate
from prismless.methods.families.auto.panel import FIRST_FEATURES, Answers, Panel
from prismless.methods.families.auto.simulation import any_light, readings_of
from prismless.methods.families.auto.state import prefixed
from prismless.methods.intervals import CALIBRATION_DRAWS
from prismless.methods.noise_evidence import at_typical_noise

# The most simulated and real readings to train on, which take a few seconds.
_SIMULATED = 576
_MOST_PAIRS = 384
# With fewer validation spectra than this, every example takes a turn at being held out.
_ENOUGH_VALIDATION = 150
_FOLDS = 4
_FOLDS_OF_PAIRS = 8
# The gate also meets generic spectra, which count as this many examples, and never as less than this share.
_GENERIC_WORTH = 6
_LEAST_GENERIC_SHARE = 0.05
# Real pairs of one group share their errors, so their penalty is stiffer, and is divided among groups.
_RIDGE_OF_PAIRS = 2.0
# An expert's average weight takes less evidence to learn than how that varies between readings. Its penalty
# is divided by the geometric mean of the numbers of groups and of pairs.
_INTERCEPT_RIDGE_OF_PAIRS = 0.3
# The log odds with which the experts start. Lines fit a real device's errors more often than its light.
_ODDS_ON_PAIRS = {"gp": 1.0, "peaks": -1.0, "regression": 2.0}
# Errors are divided by this power of that of `gp`. At 0 a few hopeless readings set the gate.
_EVENNESS = 0.7

PanelOf = Callable[[Pairs | None], Panel]
"""The experts, taught by these examples in place of their own if any are given."""


@dataclass(frozen=True, eq=False)
class Case:
    """Answers with their truth. Errors are compared among the readings of one condition."""

    answers: Answers
    truth: Floats
    condition: NDArray[np.intp]


def train_gates(
    panel_of: PanelOf, training: Training, effort: float, refit: bool
) -> tuple[State, list[Case]]:
    """The gates, and the cases of any real pairs. refit: whether the experts can be taught again quickly."""
    rng, count = named_rng(training.seed, "gate"), max(int(_SIMULATED * min(effort, 1)), 96)
    examples, panel = training.all_pairs, panel_of(None)
    real = training.readings is not None and len(training.validation_set) > 0
    own: list[Case] = []
    distinct = 0 if training.spectra is None else len(training.validation)
    if len(training.validation_set) > 0 and (real or (refit and distinct < _ENOUGH_VALIDATION)):
        distinct = len(examples.spectra)
        for others, held in _folds(examples, _FOLDS_OF_PAIRS if real else _FOLDS, training.seed):
            taught = panel_of(others)
            if real:
                own.append(_real(taught, examples, held))
            else:
                own += _simulated(taught, examples.spectra[held], int(count * held.mean() * 0.8) + 1, rng)
            training.progress("blending", len(own) / (len(own) + 2))
    elif distinct:
        own = _simulated(panel, training.validation, count * 4 // 5, rng)
    generic = any_light(training.sensing, count // 5 if own else count, "nnls" in panel.experts, rng)
    # Those who measure pairs mean to measure their like.
    share = max(0 if real else _GENERIC_WORTH / (_GENERIC_WORTH + distinct), _LEAST_GENERIC_SHARE)
    cases = [(_simulated(panel, generic, len(generic), rng), share), *([(own, 1 - share)] if own else [])]
    training.progress("blending", 1.0)
    reports = [case.answers.features for some, _ in cases for case in some]
    features = {name: np.concatenate([each[name] for each in reports]) for name in reports[0]}
    errors = np.vstack([worth * _relative_errors(some, training) for some, worth in cases])
    if real:
        # There is no triage: real readings are too few to learn that an expert is never of use.
        groups = len(np.unique(examples.groups))
        prior = np.array([_ODDS_ON_PAIRS.get(name, 0.0) for name in panel.experts])
        ridges = _RIDGE_OF_PAIRS / groups, _INTERCEPT_RIDGE_OF_PAIRS / (groups * distinct) ** 0.5
        return prefixed("gate", Gate.fitted(features, errors, *ridges, prior).state()), own
    ridge = RIDGE / min(distinct or count, count)
    first = {name: features[name] for name in FIRST_FEATURES}
    gate, triage = (Gate.fitted(each, errors, ridge, ridge) for each in (features, first))
    return prefixed("gate", gate.state()) | prefixed("triage", triage.state()), []


def _folds(examples: Pairs, most: int, seed: int) -> Iterator[tuple[Pairs, Flags]]:
    """For each fold of groups, the other examples and its own."""
    folds = deal(examples.groups, most, seed)
    for fold in np.unique(folds):
        yield examples[folds != fold], folds == fold


def _real(panel: Panel, pairs: Pairs, held: Flags) -> Case:
    assert pairs.readings is not None and pairs.held_out_readings is not None
    size = rms(pairs.held_out_readings)[:, None] + 1e-300
    truth, rows = pairs.spectra / size, np.flatnonzero(held)
    rows = rows[evenly(len(rows), int(_MOST_PAIRS * held.mean()) + 1)]
    batch = at_typical_noise(pairs.held_out_readings / size, truth @ panel.gp.sensing.matrix.T)
    batch = replace(batch, size=size[:, 0], draws=CALIBRATION_DRAWS)
    answers = panel(batch[rows], replace(batch, readings=pairs.readings / size)[rows])
    return Case(answers, truth[rows], np.zeros(len(rows), np.intp))


def _simulated(panel: Panel, spectra: Floats, count: int, rng: np.random.Generator) -> list[Case]:
    readings = readings_of(spectra, panel.gp.sensing, count, rng)
    return [Case(panel(batch), truth, condition) for batch, truth, condition in readings]


def _relative_errors(cases: list[Case], training: Training) -> Floats:
    """(sample, expert, band), such that the best expert's errors have the same sum in each condition."""
    truth = np.vstack([case.truth for case in cases])
    condition = np.concatenate([case.condition for case in cases])
    errors = np.vstack([case.answers.spectra for case in cases]) - truth[:, None]
    errors = (errors / (rms(truth)[:, None, None] + 1e-300))[..., training.scored]
    errors /= (rms(errors[:, :1]) + 1e-300)[..., None] ** _EVENNESS
    for each in (conditions := np.unique(condition)):
        errors[condition == each] /= (
            len(conditions) * rms(errors[condition == each]).sum(axis=0).min() + 1e-300
        )
    return errors
