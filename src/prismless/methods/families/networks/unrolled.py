"""A small network that alternates learned steps with data-consistency steps, for any noise level."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from prismless.methods.contract import Batch, Estimate, Preset, Solver, State
from prismless.methods.families.networks.base import NOISE_FACTORS, Completion, TrainedMethod
from prismless.methods.families.networks.recipe import TrainingData
from prismless.methods.sensing import Sensing

if TYPE_CHECKING:
    from prismless.methods.families.networks.unrolling import UnrolledNetwork

# The variance given to the masked part of a reading, which makes the data-consistency steps ignore it.
_MASKED_VARIANCE = 100.0


class Unrolled(TrainedMethod):
    """A network whose learned steps choose a prior, and whose exact steps condition it on the reading.

    stages: how many pairs of such steps there are.
    width: the number of hidden features at each place along the spectrum.
    noise_factor: the network is told this multiple of the noise.
    """

    epochs_for_large_library: ClassVar[int] = 17
    knobs: ClassVar[Mapping[str, Sequence[Any]]] = {"noise_factor": NOISE_FACTORS}

    min_steps: NonNegativeInt = 400
    batch_size: PositiveInt = 64
    stages: PositiveInt = 4
    width: PositiveInt = 32
    noise_factor: PositiveFloat = 1.0

    def initial_state(self, data: TrainingData, rng: np.random.Generator) -> State:
        from prismless.methods.families.networks import unrolling

        weights = unrolling.initial_weights(data.matrix.shape[1], self.stages, self.width, rng)
        return unrolling.fixed_maps(data.matrix, data.typical(rng).spectra) | weights

    def network(self, state: State, device: str | None = None) -> UnrolledNetwork:
        from prismless.methods.families.networks.unrolling import UnrolledNetwork

        return UnrolledNetwork(state, device)

    def solver(self, state: State, sensing: Sensing) -> Solver:
        network = self.network(state)
        known = state["directions"] if sensing.kept is None else sensing.kept @ state["directions"]
        complete = Completion(np.diag(state["variances"]), known)
        if sensing.kept is not None:
            network.add_noise_covariance(_MASKED_VARIANCE * complete.unknown)

        def solve(batch: Batch) -> Estimate:
            noise = network.tensor(self.noise_factor * batch.noise[:, None])
            return Estimate(network(network.tensor(complete(batch)), noise).numpy())

        return solve


PRESETS = {"unrolled": Preset(Unrolled, "Learned steps between exact Bayesian ones")}
