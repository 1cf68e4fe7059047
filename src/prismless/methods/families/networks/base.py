"""What all network methods share without importing torch: the steps of fitting, and masked readings."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.methods.contract import Batch, State, Training, Trial
from prismless.methods.families.networks.recipe import Recipe, TrainingData
from prismless.solvers.ridge import Ridge

if TYPE_CHECKING:
    from prismless.methods.families.networks.network import Network

NOISE_FACTORS = [2 ** (step / 2) for step in range(-4, 9)]
# Once validation is over, training on real pairs goes on with all of them for this share of its length.
_FINAL_SHARE = 0.25
# A direction that is read with ten times the usual noise counts as masked.
_LEAST_GAIN = 0.1


class TrainedMethod(Recipe):
    """A method whose weights are trained by the Recipe."""

    score_tolerance: ClassVar[float] = 0.1

    @abstractmethod
    def initial_state(self, data: TrainingData, rng: np.random.Generator) -> State:
        """The untrained weights, and the fixed maps around them."""

    @abstractmethod
    def network(self, state: State, device: str | None = None) -> Network:
        """The network that holds `state`. Give a device to train it."""

    def learn(self, training: Training) -> State:
        data = TrainingData(self, training)
        state = self.initial_state(data, named_rng(training.seed, "weights"))
        if data.pairs:
            state["pair_noise"] = np.array(data.pair_noise)
        return state | self._train(state, data, training, data.epochs)

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        """A network that learned from real pairs was trained for their noise, and needs no tuning."""
        return {} if "pair_noise" in state else super().tune(state, trial)

    def absorb(self, state: State, training: Training) -> State:
        """Real pairs are few, so the network learns from the validation pairs too."""
        if "pair_noise" not in state:
            return state
        pairs = training.all_pairs
        everything = replace(
            training, train_set=pairs, validation_set=pairs[:0], fallback_spectra=pairs.spectra[:0]
        )
        data = TrainingData(self, everything)
        final = self._train(state, data, everything, math.ceil(_FINAL_SHARE * data.epochs))
        return state | {name: values for name, values in final.items() if name.startswith("weight.")}

    def _train(self, state: State, data: TrainingData, training: Training, epochs: int) -> State:
        from prismless.methods.families.networks.training import train

        return train(self.network(state, training.device), self, data, training, epochs)


class Completion:
    """Fills in the part of a reading that is masked or too noisy, since a network needs all of it.

    It is called with `whole readings @ known.T`. What is weak or missing there gets its linear MMSE estimate.

    moment: the second moment of whole readings.
    unknown: the projector on the directions that count as masked.
    """

    def __init__(self, moment: Floats, known: Floats) -> None:
        left, gains, right = np.linalg.svd(known, full_matrices=False)
        whole, clear = np.eye(len(moment)), right[gains > _LEAST_GAIN]
        self._known = (left * gains / np.maximum(gains, 1) ** 2) @ right
        self._rest = Ridge.of(known @ moment @ known.T, known @ moment @ (whole - known.T @ self._known))
        self.unknown = whole - clear.T @ clear

    def __call__(self, batch: Batch) -> Floats:
        return batch.readings @ self._known + self._rest(batch.readings, batch.noise)
