"""`auto`, the default: `gp`, `peaks` and `unrolled`, blended for each reading."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.methods.contract import NOISE_FLOOR, Batch, Extra, Method, Preset, State, Training, Trial
from prismless.methods.families.auto import gate
from prismless.methods.families.auto.faults import FaultFinder
from prismless.methods.families.auto.gate_training import train_gate
from prismless.methods.families.auto.panel import Opinions, consult
from prismless.methods.families.gp import intervals
from prismless.methods.families.gp.local import LocalProcess
from prismless.methods.families.gp.method import Belief, Believer, GaussianProcess
from prismless.methods.families.networks.unrolled import Unrolled
from prismless.methods.families.peaks.method import Peaks
from prismless.methods.sensing import Sensing

EXPERTS = ("gp", "peaks", "unrolled")
# Unless so few pairs show clearly that blending pays, gp, which fails most gently, gets these log odds.
_FEW_PAIRS = 30
_CAUTION = 5.0

Panel = Callable[[Batch], tuple[Belief, Opinions]]


class Auto(GaussianProcess):
    """calibration_error: the relative error of each entry of the response, if it is known.

    network_from: the fewest examples for which `unrolled` is trained. epochs: as for `unrolled`.
    effort: as for `peaks`; below 1 it also shortens the gate's training.
    bias: set by tuning: each expert's log odds at the noise level, beyond the gate's.
    """

    steps: NonNegativeInt = 6
    calibration_error: float = Field(default=0.0, ge=0, le=1)
    network_from: PositiveInt = 2000
    epochs: PositiveInt | None = None
    effort: float = Field(default=1.0, gt=0, le=100)
    bias: list[float] = Field(default=[0.0, 0.0, 0.0], min_length=3, max_length=3)

    def learn(self, training: Training) -> State:
        state = super().learn(training)
        count = 0 if training.spectra is None else len(training.spectra)
        lines = np.isfinite(self.floor(state)) and not Peaks().unsuitable(training.sensing.instrument)
        state["experts"] = np.array([1, lines, count >= self.network_from], dtype=int)
        for name, expert in self._others(state).items():
            state |= _prefixed(name, expert.learn(training))
        panel = self._panel(state, training.sensing, self.process(state, training.sensing))
        return state | _prefixed("gate", train_gate(lambda batch: panel(batch)[1], training, self.effort))

    def believer(self, state: State, sensing: Sensing) -> Believer:
        process = self.process(state, sensing)
        find_faults = FaultFinder(sensing, process)

        @lru_cache(8)
        def view(faulty: tuple[int, ...]) -> tuple[Floats, Sensing, Panel]:
            if not faulty:
                return np.eye(len(sensing.matrix)), sensing, self._panel(state, sensing, process)
            rows = sensing.ignoring(np.isin(np.arange(sensing.instrument.channels), faulty))
            sound = sensing.restricted(rows)
            return rows, sound, self._panel(state, sound, self.process(state, sound))

        def believe_without(faulty: tuple[int, ...], batch: Batch) -> Belief:
            rows, sound, panel = view(faulty)
            readings = batch.readings @ rows.T
            size = np.maximum(rms(readings), 1e-9)[:, None]
            batch = Batch(
                readings / size, np.clip(batch.noise / size[:, 0], NOISE_FLOOR, 1), batch.noise_spread
            )
            belief = self._blend(state, sound, batch, *panel(batch))
            return replace(
                belief,
                spectrum=belief.spectrum * size,
                std=belief.std * size,
                noise=belief.noise * size[:, 0],
            )

        def believe(batch: Batch) -> Belief:
            batch = self._with_calibration_error(sensing, process, batch)
            patterns, members = np.unique(find_faults(batch), axis=0, return_inverse=True)
            parts = [
                believe_without(tuple(np.flatnonzero(pattern)), batch[members == index])
                for index, pattern in enumerate(patterns)
            ]
            belief = _joined(parts, np.argsort(np.argsort(members, kind="stable")))
            ignored = patterns.sum(axis=1)[members]
            extras = belief.extras | {"faulty_channels": Extra(ignored)}
            return replace(belief, unexplained=belief.unexplained | (ignored > 0), extras=extras)

        return believe

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        # Beside the network, further steps of the Gaussian process add time and hardly any accuracy.
        with_network = "unrolled" in self._others(state)
        settings = (
            self.best_prior(state, trial, self.steps) if with_network else self.best_prior(state, trial)
        )
        tuned = self.model_copy(update=settings)
        process = tuned.process(state, trial.sensing)
        batch = self._with_calibration_error(trial.sensing, process, trial.batch)
        belief, opinions = tuned._panel(state, trial.sensing, process)(batch)

        def blended() -> Belief:
            return self.model_copy(update=settings)._blend(state, trial.sensing, batch, belief, opinions)

        if "bias" not in self.model_fields_set:
            errors = (opinions.spectra - trial.truth[:, None])[..., trial.scored] * trial.weight[
                :, None, None
            ]
            start, bias = gate.logits(_part("gate", state), opinions.clues), np.zeros(len(EXPERTS))
            shift = gate.best_slopes(np.ones((len(batch), 1)), start, errors, 0.1 / trial.distinct)
            bias[state["experts"] > 0] = shift[0]
            settings["bias"] = bias.tolist()
            if trial.distinct < _FEW_PAIRS:
                alone, together = (trial.errors(each.spectrum) + 1e-300 for each in (belief, blended()))
                gains = np.log(alone / together)
                settings["bias"][0] += _CAUTION * bool(gains.mean() < 2 * gains.std() / trial.distinct**0.5)
        return settings | self.calibration(blended(), trial)

    def _others(self, state: State) -> dict[str, Method]:
        experts = {"peaks": Peaks(effort=self.effort), "unrolled": Unrolled(epochs=self.epochs)}
        return {name: expert for name, expert in experts.items() if state["experts"][EXPERTS.index(name)]}

    def _panel(self, state: State, sensing: Sensing, process: LocalProcess) -> Panel:
        others = {
            name: expert.solver(_part(name, state), sensing) for name, expert in self._others(state).items()
        }

        def panel(batch: Batch) -> tuple[Belief, Opinions]:
            belief = self.believe(state, sensing, process, batch)
            return belief, consult(batch, belief.spectrum, belief.std, belief.noise, belief.evidence, others)

        return panel

    def _blend(
        self, state: State, sensing: Sensing, batch: Batch, belief: Belief, opinions: Opinions
    ) -> Belief:
        present = state["experts"] > 0
        weights = np.zeros((len(batch), len(EXPERTS)))
        scores = gate.logits(_part("gate", state), opinions.clues) + np.array(self.bias)[present]
        weights[:, present] = gate.softmax(scores)
        spectrum, std, noise = opinions.blend(weights[:, present])
        spectrum = np.maximum(spectrum, self.floor(state))
        unexplained = intervals.unexplained(batch, sensing.matrix, spectrum)
        extras = {f"weight_{name}": Extra(weights[:, index]) for index, name in enumerate(EXPERTS)}
        return replace(
            belief, spectrum=spectrum, std=std, noise=noise, unexplained=unexplained, extras=extras
        )

    def _with_calibration_error(self, sensing: Sensing, process: LocalProcess, batch: Batch) -> Batch:
        """The batch with the noise that errors in the response add for a first guess at its spectra."""
        if not self.calibration_error:
            return batch
        guess = process.mean(next(process.steps(batch)))
        variance = guess**2 @ (sensing.instrument.response / sensing.gain).T ** 2 @ sensing.projection.T**2
        added = self.calibration_error * np.sqrt(variance.mean(axis=1))
        return Batch(batch.readings, np.hypot(batch.noise, added), max(batch.noise_spread, 0.3))


def _prefixed(name: str, state: State) -> State:
    return {f"{name}.{key}": values for key, values in state.items()}


def _part(name: str, state: State) -> State:
    return {
        key.removeprefix(f"{name}."): values for key, values in state.items() if key.startswith(f"{name}.")
    }


def _joined(parts: list[Belief], order: Any) -> Belief:
    names = [field.name for field in fields(Belief) if field.name != "extras"]
    extras = {
        name: Extra(np.concatenate([part.extras[name].values for part in parts])[order])
        for name in parts[0].extras
    }
    return Belief(
        **{name: np.concatenate([getattr(part, name) for part in parts])[order] for name in names},
        extras=extras,
    )


PRESETS = {
    "auto": Preset(Auto, "The default: gp, peaks and unrolled, blended for each reading, with error bars")
}
