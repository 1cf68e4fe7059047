"""From a panel's answers to one: the triage chooses the experts to ask, and the gate weighs them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prismless.arrays.types import Flags, Floats
from prismless.methods.contract import State, Trial
from prismless.methods.families.auto.gate import RIDGE, Features, best_slopes, softmax
from prismless.methods.families.auto.panel import Answers
from prismless.methods.families.auto.state import EXPERTS, gate_of, present
from prismless.methods.families.gp.prediction import Prediction

# An expert is asked if the triage expects it to get this much weight.
_WORTH_ASKING = 0.1
# The triage knows only light like the examples, whose typicality is this far above that of a misfit.
_FAMILIAR = 1.4
_LEARNED_FROM_PAIRS = ("regression", "wiener")


class Blender:
    """bias: the log odds of each of EXPERTS, beyond what the gates give it."""

    def __init__(self, state: State, bias: Sequence[float], least_typicality: float) -> None:
        gate, self._triage = gate_of("gate", state), gate_of("triage", state)
        assert gate is not None
        self._gate, self._experts, self._least_typicality = gate, present(state), least_typicality
        self._general = np.array([name not in _LEARNED_FROM_PAIRS for name in self._experts])
        named = dict(zip(EXPERTS, bias, strict=False))
        self._bias = np.array([named.get(name, 0.0) for name in self._experts])

    def triage(self, features: Features) -> Flags:
        # What is learned from pairs does not extrapolate, so it has no say on readings unlike theirs.
        asked = self._general | (features["typicality"] >= self._least_typicality)[:, None]
        if self._triage is not None:
            unfamiliar = features["typicality"] < self._least_typicality + _FAMILIAR
            asked &= unfamiliar[:, None] | (
                softmax(self._triage.logits(features) + self._bias) > _WORTH_ASKING
            )
        asked[:, 0] = True
        return asked

    def _logits(self, answers: Answers) -> Floats:
        return np.where(answers.asked, self._gate.logits(answers.features) + self._bias, -np.inf)

    def best_bias(self, answers: Answers, trial: Trial) -> list[float]:
        """For each of EXPERTS, the further log odds with which the trial's error is least."""
        errors = (answers.spectra - trial.truth[:, None])[..., trial.scored] * trial.weight[:, None, None]
        ridge = np.array([RIDGE / trial.distinct])
        shifts = best_slopes(np.ones((len(errors), 1)), self._logits(answers), errors, ridge)[0]
        named = dict(zip(self._experts, shifts.tolist(), strict=True))
        return [named.get(name, 0.0) for name in EXPERTS]

    def __call__(self, answers: Answers) -> Prediction:
        weights = softmax(self._logits(answers))
        shares, none = dict(zip(self._experts, weights.T, strict=True)), np.zeros(len(weights))
        extras = {f"weight_{name}": shares.get(name, none) for name in EXPERTS}
        return replace(answers.blend(weights), extras=extras)
