"""A plain network from readings to spectra, which corrects the best linear estimate."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from prismless.arrays.types import Floats
from prismless.methods.contract import Batch, Estimate, Preset, Solver, State
from prismless.methods.families.networks.base import NOISE_FACTORS, Completion, TrainedMethod
from prismless.methods.families.networks.recipe import TrainingData
from prismless.methods.families.regression import at_known_sizes
from prismless.methods.sensing import Sensing

if TYPE_CHECKING:
    from prismless.methods.families.networks.perceptron import Perceptron


# With real pairs the linear estimate is fitted to readings with their errors, so it needs little damping.
_PAIR_RIDGE = 0.1


class Mlp(TrainedMethod):
    """A multilayer perceptron that corrects the best linear estimate.

    units: the widths of the hidden layers.
    noise_factor: the network is told this multiple of the noise.
    """

    learns_from_readings: ClassVar[bool] = True
    epochs_for_large_library: ClassVar[int] = 40
    knobs: ClassVar[Mapping[str, Sequence[Any]]] = {"noise_factor": NOISE_FACTORS}

    min_steps: NonNegativeInt = 1200
    learning_rate: PositiveFloat = 0.02
    units: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (128, 128)
    noise_factor: PositiveFloat = 1.0

    def initial_state(self, data: TrainingData, rng: np.random.Generator) -> State:
        from prismless.methods.families.networks.perceptron import initial_state

        spectra, errors, _ = data.typical(rng)
        readings: Floats = spectra @ data.matrix.T
        weights, state = data.weights(spectra), State()
        if data.pairs:
            readings = _with_constant(readings + errors)
            state = {"sizes": data.pair_sizes, "noise": np.array(_PAIR_RIDGE * data.pair_noise)}
        return state | initial_state(weights * readings, weights * spectra, self.units, rng)

    def network(self, state: State, device: str | None = None) -> Perceptron:
        from prismless.methods.families.networks.perceptron import Perceptron

        return Perceptron(state, device)

    def solver(self, state: State, sensing: Sensing) -> Solver:
        network, real, known = self.network(state), "sizes" in state, state["directions"]
        if sensing.kept is not None:
            known = np.vstack([sensing.kept @ known[: len(known) - real], known[len(known) - real :]])
        complete = Completion(np.diag(state["variances"]), known)

        def solve(batch: Batch) -> Estimate:
            def predict(readings: Floats) -> Floats:
                noise = self.noise_factor * (np.full(len(batch), state["noise"]) if real else batch.noise)
                whole = complete(Batch(_with_constant(readings) if real else readings, noise))
                return network(network.tensor(whole), network.tensor(noise[:, None])).numpy()

            return Estimate(at_known_sizes(predict, batch, state.get("sizes", np.ones(2))))

        return solve


def _with_constant(readings: Floats) -> Floats:
    """The network scales with its input. A constant among the readings lets it see their real size."""
    return np.pad(readings, ((0, 0), (0, 1)), constant_values=readings.shape[1] ** 0.5)


PRESETS = {"mlp": Preset(Mlp, "A plain network that corrects the best linear estimate")}
