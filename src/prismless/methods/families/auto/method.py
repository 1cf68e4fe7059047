"""`auto`, the default: several experts, blended for each reading by a gate."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from prismless.arrays.rows import evenly
from prismless.arrays.types import Flags, Floats
from prismless.methods.contract import Batch, Pairs, Preset, Solver, State, Training, Trial
from prismless.methods.families.auto import drift
from prismless.methods.families.auto.experts import Expert, Lines, Mixtures, Neighbours, Network, Regression
from prismless.methods.families.auto.gate import Features, Gate, best_slopes, softmax
from prismless.methods.families.auto.panel import Answers, Panel
from prismless.methods.families.auto.screening import Screened
from prismless.methods.families.auto.training import RIDGE, Case, train_gate
from prismless.methods.families.gp.method import MOST_EXAMPLES, GaussianProcess, Inference
from prismless.methods.families.gp.prediction import Bayesian, Prediction
from prismless.methods.families.networks.unrolled import Unrolled
from prismless.methods.families.peaks.method import Peaks
from prismless.methods.intervals import CALIBRATION_DRAWS, real_spectra
from prismless.methods.sensing import Sensing

EXPERTS = ("gp", "peaks", "unrolled", "neighbours", "regression", "wiener")
# To save time, an expert is asked only if the gate expects this much weight for it from what `gp` says.
_WORTH_ASKING = 0.04


class Auto(Bayesian):
    """Several experts, blended for each reading. It has the settings of `gp`, and these.

    Parameters
    ----------
    network_from : int
        The fewest training spectra for which the expert `unrolled` is trained.
    epochs : int, optional
        As for `unrolled`.
    effort : float
        As for `peaks`. Below 1, the gate is also trained on fewer readings.
    bias : list of float
        Further log odds for the experts, in the order of `EXPERTS`. Tuned for a stated noise level.
    """

    score_tolerance: ClassVar[float] = 0.1
    network_from: PositiveInt = 2000
    epochs: PositiveInt | None = None
    effort: float = Field(default=1.0, gt=0, le=100)
    bias: list[float] = Field(default=[], max_length=len(EXPERTS))

    def learn(self, training: Training, known: State | None = None) -> State:
        """known: a former state, whose experts are kept and not trained again."""
        state = GaussianProcess().learn(training)
        kept = {name: part(name, known or {}) for name in EXPERTS}
        nonnegative = self.keeps_nonnegative(state)
        used = [bool(kept[name]) or each.applies(training, nonnegative) for name, each in self._all().items()]
        state["experts"] = np.array([True, *used], dtype=int)
        state |= prefixed("drift", drift.learn_slopes(training))
        experts = self._others(state)
        for name, expert in experts.items():
            state |= prefixed(name, kept[name] or expert.learn(training))

        def panel_of(examples: Pairs | None) -> Panel:
            return self._panel(state if examples is None else self._fold(state, examples), training.sensing)

        odds = np.array([0.0, *(each.odds_on_pairs for each in experts.values())])
        gate, real = train_gate(panel_of, training, odds, self.effort, can_fold="unrolled" not in experts)
        state |= prefixed("gate", gate.state())
        return state | prefixed("calibration", self._calibrated_on(real, state, training))

    def absorb(self, state: State, training: Training) -> State:
        return GaussianProcess().absorb(self._with_examples(state, training.all_pairs), training)

    def solver(self, state: State, sensing: Sensing) -> Solver:
        predict = Screened(self._blender(state), partial(self._panel, state), part("drift", state), sensing)
        return lambda batch: self.estimate(predict(batch), batch, predict.panel.gp.lowest)

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        if found := part("calibration", state).items():
            # The gate and the intervals were fitted on all the real pairs, of which a trial has but a few.
            return {name: float(value) for name, value in found if name not in self.model_fields_set}
        panel, batch = self._panel(state, trial.sensing), replace(trial.batch, draws=CALIBRATION_DRAWS)
        distinct, settings = real_spectra(state, trial), {}
        # With under a hundred spectra, a bias for the noise level costs more in chance than it gains.
        if np.isfinite(batch.noise_spread) and distinct >= 100 and "bias" not in self.model_fields_set:
            settings["bias"] = self._blender(state).best_bias(panel(trial.batch), trial)
        prediction = self.model_copy(update=settings)._blender(state)(panel, batch, batch)
        return settings | self.calibration(prediction, trial, distinct)

    def _all(self) -> dict[str, Expert]:
        """Every expert but `gp`, in the order in which they are asked."""
        network = Network(Unrolled(epochs=self.epochs), self.network_from)
        experts = Lines(Peaks(effort=self.effort)), network, Neighbours(), Regression(), Mixtures()
        return dict(zip(EXPERTS[1:], experts, strict=True))

    def _others(self, state: State) -> dict[str, Expert]:
        """The experts that this model has besides `gp`."""
        return {name: each for name, each in self._all().items() if state["experts"][EXPERTS.index(name)]}

    def _panel(self, state: State, sensing: Sensing) -> Panel:
        gp = Inference(self, state, sensing)
        return Panel(
            gp, {name: each.answerer(part(name, state), gp) for name, each in self._others(state).items()}
        )

    def _with_examples(self, state: State, examples: Pairs) -> State:
        for name, expert in self._others(state).items():
            state = state | prefixed(name, expert.with_examples(part(name, state), examples))
        return state

    def _fold(self, state: State, examples: Pairs) -> State:
        """The state for one fold of cross-validation. What else was learned hardly depends on one fold."""
        kept = examples.spectra[evenly(len(examples), MOST_EXAMPLES)]
        return self._with_examples(state, examples) | {"examples": kept}

    def _blender(self, state: State) -> "Blender":
        return Blender(Gate.of(part("gate", state)), self._others(state), self.bias, self.least_typicality)

    def _calibrated_on(self, cases: list[Case], state: State, training: Training) -> State:
        """The intervals' settings from every real pair, each answered by experts that had not seen it."""
        if not cases:
            return {}
        blender = self._blender(state)
        prediction = Prediction.joined([blender.weigh(case.answers, case.batch) for case in cases])
        truth = np.vstack([case.truth for case in cases])
        batch = Batch(truth @ training.sensing.matrix.T, prediction.noise)
        trial = Trial(training.sensing, batch, truth, np.ones(len(truth)), training.scored)
        # The gate has met these pairs, so each group counts as half a spectrum.
        found = self.calibration(prediction, trial, len(np.unique(training.train_set.groups)) / 2)
        return {name: np.array(value) for name, value in found.items()}


class Blender:
    """A gate at work: it chooses the experts to ask, and weighs their answers."""

    def __init__(
        self, gate: Gate, others: dict[str, Expert], bias: list[float], least_typicality: float
    ) -> None:
        self._gate, self._least_typicality = gate, least_typicality
        self._columns = [0, *map(EXPERTS.index, others)]
        self._bias = np.pad(bias, (0, len(EXPERTS) - len(bias)))[self._columns]
        self._from_pairs = np.array([False, *(each.from_pairs for each in others.values())])
        self._from_examples = np.array([False, *(each.from_examples for each in others.values())])

    def __call__(self, panel: Panel, batch: Batch, as_measured: Batch) -> Prediction:
        return panel.gp.checked(self.weigh(panel(batch, as_measured, self.choose), batch), batch)

    def choose(self, first: Prediction, features: Features) -> Flags:
        """(sample, expert): which experts to ask, given the answer of `gp` and its features."""
        asked = ~(self._from_pairs & (first.typicality < self._least_typicality)[:, None])
        asked &= ~(self._from_examples & (first.unlike > 0.5)[:, None])
        # Real pairs are too few to learn from them that an expert is never of use.
        if not self._from_pairs.any():
            asked[:, 1:] &= softmax(self._gate.logits(features) + self._bias)[:, 1:] > _WORTH_ASKING
        return asked

    def weigh(self, answers: Answers, batch: Batch) -> Prediction:
        weights = softmax(np.where(answers.asked, self._gate.logits(answers.features) + self._bias, -np.inf))
        shares = np.zeros((len(EXPERTS), len(weights)))
        shares[self._columns] = weights.T
        extras: dict[str, Floats] = {
            f"weight_{name}": share for name, share in zip(EXPERTS, shares, strict=True)
        }
        return replace(answers.blend(weights, batch), extras=extras)

    def best_bias(self, answers: Answers, trial: Trial) -> list[float]:
        """For each of EXPERTS, the log odds to add with which the trial's error is least."""
        errors = (answers.spectrum - trial.truth[:, None])[..., trial.scored] * trial.weight[:, None, None]
        logits, ridge = self._gate.logits(answers.features), np.array([RIDGE / trial.distinct])
        bias = np.zeros(len(EXPERTS))
        bias[self._columns] = best_slopes(np.ones((len(errors), 1)), logits, errors, ridge)[0]
        return bias.tolist()


def prefixed(name: str, state: State) -> State:
    """`state` as a part of a larger one."""
    return {f"{name}.{key}": values for key, values in state.items()}


def part(name: str, state: State) -> State:
    """The inverse of `prefixed`."""
    start = f"{name}."
    return {key.removeprefix(start): values for key, values in state.items() if key.startswith(start)}


PRESETS = {
    "auto": Preset(Auto, "The default: gp, peaks and experts that learn from examples, with error bars")
}
