"""A small network that alternates learned steps with data-consistency steps, for any noise level."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from prismless.arrays.seeds import named_rng
from prismless.methods.contract import Batch, Estimate, Preset, Solver, State, Training
from prismless.methods.families.networks.base import NOISE_FACTORS, Completion, TrainedMethod
from prismless.methods.sensing import Sensing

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

    batch_size: PositiveInt = 64
    learning_rate: PositiveFloat = 8e-3
    stages: PositiveInt = 4
    width: PositiveInt = 32
    noise_factor: PositiveFloat = 1.0

    def learn(self, training: Training) -> State:
        import torch

        from prismless.methods.families.networks import unrolling
        from prismless.methods.families.networks.training import train

        assert training.spectra is not None
        matrix, rng = training.sensing.matrix, named_rng(training.seed, "weights")
        state = unrolling.fixed_maps(matrix, training.spectra)
        state |= unrolling.initial_weights(matrix.shape[1], self.stages, self.width, rng)
        return state | train(unrolling.UnrolledNetwork(state, torch.float32, training.device), self, training)

    def solver(self, state: State, sensing: Sensing) -> Solver:
        from prismless.methods.families.networks.unrolling import UnrolledNetwork

        # Double precision, so that a result does not depend on its place in a batch.
        network = UnrolledNetwork(state)
        known = state["directions"] if sensing.kept is None else sensing.kept @ state["directions"]
        complete = Completion(np.diag(state["variances"]), known)
        if sensing.kept is not None:
            network.add_noise_covariance(_MASKED_VARIANCE * complete.unknown)

        def solve(batch: Batch) -> Estimate:
            noise = network.tensor(self.noise_factor * batch.noise[:, None])
            return Estimate(network(network.tensor(complete(batch)), noise).numpy())

        return solve


PRESETS = {
    "unrolled": Preset(Unrolled, "Learned steps between exact Bayesian ones, trained across noise levels")
}
