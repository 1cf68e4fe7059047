"""`auto`, the default: several experts, blended for each reading."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from prismless.arrays.rows import evenly
from prismless.methods.contract import (
    Batch,
    Method,
    Pairs,
    Preset,
    Solver,
    State,
    Training,
    Trial,
)
from prismless.methods.families.auto import drift
from prismless.methods.families.auto.blender import Blender
from prismless.methods.families.auto.gate_training import Case, train_gates
from prismless.methods.families.auto.panel import Panel
from prismless.methods.families.auto.predictor import Predictor, blended
from prismless.methods.families.auto.simulation import resolves_lasers
from prismless.methods.families.auto.state import EXPERTS, part, prefixed, present
from prismless.methods.families.gp.method import MOST_EXAMPLES, GaussianProcess
from prismless.methods.families.gp.prediction import Bayesian, Prediction
from prismless.methods.families.networks.unrolled import Unrolled
from prismless.methods.families.peaks.method import Peaks
from prismless.methods.families.regression import KernelRegression
from prismless.methods.intervals import CALIBRATION_DRAWS
from prismless.methods.sensing import Sensing

# With fewer examples than this, none has two neighbours.
_NEIGHBOURS_FROM = 3
# With fewer pairs, the settings that were chosen on them flatter the regression, and the gate is misled.
# A Wiener estimate then takes its place.
_REGRESSION_FROM = 24
# With fewer validation spectra, a bias for the noise level costs more in chance than it gains.
_BIAS_FROM = 100


class Auto(Bayesian):
    """network_from: the fewest examples for which `unrolled` is trained. epochs: as for `unrolled`.

    effort: as for `peaks`; below 1 it also shortens the training of the experts' weights.
    bias: set by tuning: each expert's log odds at the noise level, beyond those learned in fitting.
    """

    score_tolerance: ClassVar[float] = 0.1
    network_from: PositiveInt = 2000
    epochs: PositiveInt | None = None
    effort: float = Field(default=1.0, gt=0, le=100)
    bias: list[float] = Field(default=[0.0] * len(EXPERTS), min_length=3, max_length=len(EXPERTS))

    def learn(self, training: Training) -> State:
        state, sensing = GaussianProcess().learn(training), training.sensing
        count = len(training.train_set)
        paired = training.readings is not None and len(training.validation_set) > 0
        many = count + len(training.validation) >= _REGRESSION_FROM
        positive = self.nonnegative and not state["signed"]
        used = {
            "gp": True,
            "peaks": positive and not Peaks().unsuitable(sensing.instrument),
            "unrolled": count >= self.network_from,
            "neighbours": count >= _NEIGHBOURS_FROM,
            "regression": paired and many,
            "nnls": positive and not count and resolves_lasers(sensing),
            "wiener": paired and not many,
        }
        state["experts"] = np.array([used[name] for name in EXPERTS], dtype=int)
        state |= prefixed("drift", drift.learn_slopes(training))
        for name, expert in self._others(state).items():
            state |= prefixed(name, expert.learn(training))
        whole = self._panel(state, sensing)

        def panel_of(fold: Pairs | None) -> Panel:
            return whole if fold is None else self._taught(whole, state, fold)

        found, real = train_gates(panel_of, training, self.effort, refit="unrolled" not in present(state))
        state |= found
        return state | prefixed("calibration", self._calibrated_on(real, state, training))

    def absorb(self, state: State, training: Training) -> State:
        state = GaussianProcess().absorb(state, training)
        for name, expert in self._others(state).items():
            state |= prefixed(name, expert.absorb(part(name, state), training))
        return state

    def solver(self, state: State, sensing: Sensing) -> Solver:
        predict = Predictor(partial(self._panel, state), self._blender(state), part("drift", state), sensing)
        return lambda batch: self.estimate(predict(batch), predict.panel.gp.lowest)

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        if found := part("calibration", state).items():
            # The gate and the intervals were fitted on all the real pairs, of which a trial has but a few.
            return {name: float(value) for name, value in found if name not in self.model_fields_set}
        panel, settings = self._panel(state, trial.sensing), {}
        distinct, stated = trial.distinct * int(state["validated"]), np.isfinite(trial.batch.noise_spread)
        if stated and distinct >= _BIAS_FROM and "bias" not in self.model_fields_set:
            settings["bias"] = self._blender(state).best_bias(panel(trial.batch), trial)
        blend = self.model_copy(update=settings)._blender(state)
        prediction = blended(panel, blend, replace(trial.batch, draws=CALIBRATION_DRAWS))
        return settings | self.calibration(prediction, trial, distinct)

    def _calibrated_on(self, cases: list[Case], state: State, training: Training) -> State:
        """The intervals' settings from every real pair, each answered by experts that had not seen it."""
        if not cases:
            return {}
        blend = self._blender(state)
        prediction = Prediction.joined([blend(case.answers) for case in cases], slice(None))
        truth = np.vstack([case.truth for case in cases])
        batch = Batch(truth @ training.sensing.matrix.T, prediction.noise)
        trial = Trial(training.sensing, batch, truth, np.ones(len(truth)), training.scored)
        # The gate has met these pairs, so each group counts as half a spectrum.
        found = self.calibration(prediction, trial, len(np.unique(training.train_set.groups)) / 2)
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
        others = {name: each.solver(part(name, state), sensing) for name, each in self._others(state).items()}
        return Panel(self, others, state, sensing)

    def _taught(self, panel: Panel, state: State, fold: Pairs) -> Panel:
        """The panel with a fold's examples in place of its own. The rest hardly depends on them."""
        others, sensing = dict(panel.others), panel.gp.sensing
        if "regression" in others:
            regression = self._others(state)["regression"]
            assert isinstance(regression, KernelRegression)
            others["regression"] = regression.solver(regression.remember(fold), sensing)
        examples = fold.spectra[evenly(len(fold.spectra), MOST_EXAMPLES)]
        return Panel(self, others, state | {"examples": examples}, sensing)

    def _blender(self, state: State) -> Blender:
        return Blender(state, self.bias, self.least_typicality)


PRESETS = {
    "auto": Preset(Auto, "The default: gp, peaks and experts that learn from examples, with error bars")
}
