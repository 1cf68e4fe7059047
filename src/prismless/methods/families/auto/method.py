"""`auto`, the default: several experts, blended for each reading."""

from dataclasses import replace
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from prismless.arrays.rows import evenly, rms
from prismless.arrays.types import Floats
from prismless.methods.contract import (
    NOISE_FLOOR,
    Batch,
    Estimate,
    Method,
    Preset,
    Solver,
    State,
    Training,
    Trial,
)
from prismless.methods.families.auto import drift, gate
from prismless.methods.families.auto.faults import FaultFinder
from prismless.methods.families.auto.gate_training import RIDGE, Case, train_gate
from prismless.methods.families.auto.panel import EXPERTS, Answers, Panel, part, prefixed, present
from prismless.methods.families.auto.simulation import resolves_lasers
from prismless.methods.families.gp.belief import CALIBRATION_DRAWS, Bayesian, Belief
from prismless.methods.families.gp.method import MOST_EXAMPLES, GaussianProcess
from prismless.methods.families.networks.unrolled import Unrolled
from prismless.methods.families.peaks.method import Peaks
from prismless.methods.families.regression import KernelRegression
from prismless.methods.sensing import Sensing

# With fewer examples than this, none has two neighbours.
_NEIGHBOURS_FROM = 3
_FAULT_PATTERNS_KEPT = 8


class Auto(Bayesian):
    """network_from: the fewest examples for which `unrolled` is trained. epochs: as for `unrolled`.

    effort: as for `peaks`; below 1 it also shortens the gate's training.
    bias: set by tuning: each expert's log odds at the noise level, beyond the gate's.
    """

    score_tolerance: ClassVar[float] = 0.1
    network_from: PositiveInt = 2000
    epochs: PositiveInt | None = None
    effort: float = Field(default=1.0, gt=0, le=100)
    bias: list[float] = Field(default=[0.0] * len(EXPERTS), min_length=3, max_length=len(EXPERTS))

    def learn(self, training: Training) -> State:
        state, sensing = GaussianProcess().learn(training), training.sensing
        if training.scored is None:
            training = replace(training, scored=np.ones(sensing.instrument.bands, bool))
        count = 0 if training.spectra is None else len(training.spectra)
        paired = training.readings is not None and training.validation_groups is not None
        positive = self.nonnegative and not state["signed"]
        used = {
            "gp": True,
            "peaks": positive and not Peaks().unsuitable(sensing.instrument),
            "unrolled": count >= self.network_from,
            "neighbours": count >= _NEIGHBOURS_FROM,
            "regression": paired,
            "nnls": positive and not count and resolves_lasers(sensing),
        }
        state["experts"] = np.array([used[name] for name in EXPERTS], dtype=int)
        state |= prefixed("drift", drift.learn_slopes(training))
        for name, expert in self._others(state).items():
            state |= prefixed(name, expert.learn(training))

        def panel_of(fold: Training | None) -> Panel:
            return self._panel(state if fold is None else self._taught(state, fold), sensing)

        found, real = train_gate(panel_of, training, self.effort, refit="unrolled" not in present(state))
        state |= prefixed("gate", found)
        return state | prefixed("calibration", self._calibrated_on(real, state, training))

    def absorb(self, state: State, training: Training) -> State:
        state = GaussianProcess().absorb(state, training)
        if "regression" in present(state):
            state |= prefixed("regression", KernelRegression().absorb({}, training))
        return state

    def solver(self, state: State, sensing: Sensing) -> Solver:
        whole = self._panel(state, sensing)
        find_faults, slopes = FaultFinder(sensing, whole.gp.process), part("drift", state)

        @lru_cache(_FAULT_PATTERNS_KEPT)
        def without(faulty: tuple[bool, ...]) -> tuple[Floats, Panel, drift.Drift | None]:
            rows = sensing.ignoring(np.array(faulty)) if any(faulty) else np.eye(len(sensing.matrix))
            panel = self._panel(state, sensing.restricted(rows)) if any(faulty) else whole
            return rows, panel, drift.Drift(slopes, panel.gp.sensing, panel.gp.process) if slopes else None

        def believe(faulty: tuple[bool, ...], batch: Batch) -> Belief:
            rows, panel, drifts = without(faulty)
            readings = batch.readings @ rows.T
            size = np.maximum(rms(readings), 1e-9)
            real = batch = replace(
                batch,
                readings=readings / size[:, None],
                noise=np.clip(batch.noise / size, NOISE_FLOOR, 1),
                size=None if batch.size is None else batch.size * size,
            )
            if drifts is not None:
                batch = _likelier(panel, batch, replace(batch, readings=drifts.removed(batch)))
            return panel.gp.checked(self._blend(state, panel(batch, real)), batch).scaled(size)

        def solve(batch: Batch) -> Estimate:
            faulty = find_faults(batch)
            patterns, members = (faulty[:1], np.zeros(len(batch), int))
            if faulty.any():
                patterns, members = np.unique(faulty, axis=0, return_inverse=True)
            parts = [
                believe(tuple(pattern), batch[members == index]) for index, pattern in enumerate(patterns)
            ]
            belief = Belief.joined(parts, np.argsort(np.argsort(members, kind="stable")))
            extras = belief.extras | {"faulty_channels": faulty.sum(axis=1)}
            belief = replace(belief, misfit=belief.misfit | faulty.any(axis=1), extras=extras)
            return self.estimate(belief, whole.gp.lowest)

        return solve

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        if "regression" in present(state):
            # The gate and the intervals were fitted on all the real pairs, of which a trial has but a few.
            found = part("calibration", state).items()
            return {name: float(value) for name, value in found if name not in self.model_fields_set}
        panel, settings = self._panel(state, trial.sensing), {}
        answers = panel(replace(trial.batch, draws=CALIBRATION_DRAWS))
        if "bias" not in self.model_fields_set and "examples" in state:
            errors = (answers.spectra - trial.truth[:, None])[..., trial.scored] * trial.weight[:, None, None]
            start = gate.logits(part("gate", state), answers.features)
            ridge = np.array([RIDGE / trial.distinct])
            shift = gate.best_slopes(np.ones((len(start), 1)), start, errors, ridge)[0]
            shifts = dict(zip(present(state), shift.tolist(), strict=True))
            settings["bias"] = [shifts.get(name, 0.0) for name in EXPERTS]
        belief = self.model_copy(update=settings)._blend(state, answers)
        return settings | self.calibration(panel.gp.checked(belief, trial.batch), trial)

    def _calibrated_on(self, cases: list[Case], state: State, training: Training) -> State:
        """The intervals' settings from every real pair, each answered by experts that had not seen it."""
        if not cases:
            return {}
        belief = Belief.joined([self._blend(state, case.answers) for case in cases], slice(None))
        truth = np.vstack([case.truth for case in cases])
        assert training.scored is not None and training.groups is not None
        batch = Batch(truth @ training.sensing.matrix.T, belief.noise)
        trial = Trial(training.sensing, batch, truth, np.ones(len(truth)), training.scored)
        # The gate has met these pairs, so each group counts as half a spectrum.
        found = self.calibration(belief, trial, len(np.unique(training.groups)) / 2)
        return {name: np.array(value) for name, value in found.items()}

    def _others(self, state: State) -> dict[str, Method]:
        regression = KernelRegression().model_copy(
            update={name: value.item() for name, value in part("regression.chosen", state).items()}
        )
        experts = {
            "peaks": Peaks(effort=self.effort),
            "unrolled": Unrolled(epochs=self.epochs),
            "regression": regression,
        }
        return {name: expert for name, expert in experts.items() if name in present(state)}

    def _panel(self, state: State, sensing: Sensing) -> Panel:
        return Panel(self, self._others(state), state, sensing)

    def _taught(self, state: State, fold: Training) -> State:
        """The state with a fold's examples in place of its own. The rest hardly depends on them."""
        assert fold.spectra is not None
        state = state | {"examples": fold.spectra[evenly(len(fold.spectra), MOST_EXAMPLES)]}
        if "regression" in present(state):
            pairs = replace(fold, validation_groups=None)
            state |= prefixed("regression", KernelRegression().absorb({}, pairs))
        return state

    def _blend(self, state: State, answers: Answers) -> Belief:
        bias, names = dict(zip(EXPERTS, self.bias, strict=False)), present(state)
        logits = gate.logits(part("gate", state), answers.features)
        weights = gate.softmax(logits + [bias.get(name, 0) for name in names])
        if "regression" in names:
            # A learned map does not extrapolate, so it has no say on readings unlike the pairs'.
            weights[answers.gp.typicality < self.least_typicality, names.index("regression")] = 0
            weights /= weights.sum(axis=1, keepdims=True)
        shares = dict(zip(names, weights.T, strict=True))
        extras = {f"weight_{name}": shares.get(name, np.zeros(len(weights))) for name in EXPERTS}
        return replace(answers.blend(weights), extras=extras)


def _likelier(panel: Panel, given: Batch, corrected: Batch) -> Batch:
    """`corrected`, but for readings that the experts explain better as given.

    Drift is sought under a broad prior, to which a few sharp lines on a sound device can look like a shift.
    """
    readings, moved = corrected.readings.copy(), (corrected.readings != given.readings).any(axis=1)
    if moved.any():
        before, after = (panel(replace(each[moved], draws=0)).evidence for each in (given, corrected))
        sound = np.flatnonzero(moved)[before > after]
        readings[sound] = given.readings[sound]
    return replace(corrected, readings=readings)


PRESETS = {
    "auto": Preset(Auto, "The default: gp, peaks and experts that learn from examples, with error bars")
}
