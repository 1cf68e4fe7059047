"""The networks of Kim, Park and Lee (2020): CNN, and ResCNN, which adds its input to its output."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from prismless.arrays.rows import second_moment
from prismless.methods.contract import Batch, Estimate, Guess, Preset, Solver, State, Trial
from prismless.methods.families.networks.base import Completion, TrainedMethod
from prismless.methods.families.networks.recipe import TrainingData
from prismless.methods.sensing import Sensing, unit_readings
from prismless.solvers.search import powers_of_ten

if TYPE_CHECKING:
    from prismless.methods.families.networks.convolutional import ConvolutionalNetwork

_CUTOFFS = powers_of_ten(-3, 0, 4)[:-1]
_Even = Annotated[int, Field(gt=0, multiple_of=2)]


class Convolutional(TrainedMethod):
    """Five convolution layers and four dense ones, on the pseudo-inverse of the reading.

    kernels, units: the width of each convolution layer and of each hidden dense layer; units start in pairs.
    reach: a kernel spans this many places on each side of its centre.
    cutoff: directions with a singular value below this fraction of the largest are inferred from the others.
    denoising: a Wiener filter for this multiple of the noise comes first. The paper has none.
    """

    epochs_for_large_library: ClassVar[int] = 75
    knobs: ClassVar[Mapping[str, Sequence[Any]]] = {
        "denoising": [0.0, 0.25, 0.5, 1.0, 2.0, 4.0],
        "cutoff": _CUTOFFS,
    }

    residual: bool = True
    kernels: Annotated[tuple[_Even, ...], Field(min_length=5, max_length=5)] = (8, 8, 16, 16, 24)
    reach: PositiveInt = 2
    units: Annotated[tuple[_Even, ...], Field(min_length=3, max_length=3)] = (128, 128, 128)
    dropout: float = Field(0.0, ge=0, lt=1)
    cutoff: float = Field(_CUTOFFS[0], gt=0, lt=1)
    denoising: NonNegativeFloat = 0.0

    def initial_state(self, data: TrainingData, rng: np.random.Generator) -> State:
        from prismless.methods.families.networks import convolutional

        matrix, spectra, window = data.matrix, data.typical(rng).spectra, 2 * self.reach + 1
        state = convolutional.fixed_maps(matrix, data.weights(spectra) * spectra, self.cutoff, self.residual)
        state["moment"] = second_moment(unit_readings(matrix, spectra) @ matrix.T)
        return state | convolutional.initial_weights(matrix.shape[1], self.kernels, window, self.units, rng)

    def network(self, state: State, device: str | None = None) -> ConvolutionalNetwork:
        from prismless.methods.families.networks.convolutional import ConvolutionalNetwork

        network = ConvolutionalNetwork(state, device)
        network.dropout = self.dropout
        network.denoising = self.denoising if device is None else self._denoising_in_training()
        return network

    def tune(self, state: State, trial: Trial) -> dict[str, Any]:
        if "denoising" not in self.free_knobs or not self.noisy:
            return super().tune(state, trial)
        as_trained = {"denoising": self._denoising_in_training()}
        if "pair_noise" in state:
            return as_trained
        return self.search_knobs(state, trial, denoising=Guess(as_trained["denoising"]))

    def _denoising_in_training(self) -> float:
        """Noisy readings are filtered for their true noise, unless `denoising` was given."""
        if not self.noisy:
            return 0.0
        return 1.0 if "denoising" in self.free_knobs else self.denoising

    def solver(self, state: State, sensing: Sensing) -> Solver:
        network = self.network(state)
        directions, strengths, _ = sensing.svd
        strong = directions[:, strengths > self.cutoff * strengths[0]]
        complete = Completion(state["moment"], strong.T if sensing.kept is None else strong.T @ sensing.kept)

        def solve(batch: Batch) -> Estimate:
            readings = complete(Batch(batch.readings @ strong, batch.noise))
            return Estimate(network(network.tensor(readings), network.tensor(batch.noise[:, None])).numpy())

        return solve


PRESETS = {
    "cnn": Preset(Convolutional, "The paper's convolutional network", {"residual": False}),
    "rescnn": Preset(Convolutional, "The paper's residual convolutional network"),
}
