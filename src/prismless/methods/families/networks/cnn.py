"""The networks of Kim, Park and Lee (2020): CNN, and ResCNN, which adds its input to its output."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar

from pydantic import Field, NonNegativeFloat, PositiveInt

from prismless.arrays.rows import second_moment
from prismless.arrays.seeds import named_rng
from prismless.methods.contract import Batch, Estimate, Preset, Solver, State, Training
from prismless.methods.families.networks.base import Completion, TrainedMethod
from prismless.methods.sensing import Sensing, unit_readings
from prismless.solvers.ridge import Ridge
from prismless.solvers.search import powers_of_ten

_CUTOFFS = powers_of_ten(-3, 0, 4)[:-1]
_Even = Annotated[int, Field(gt=0, multiple_of=2)]


class Convolutional(TrainedMethod):
    """Five convolution layers and four dense ones, trained without noise on the pseudo-inverse.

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
    units: Annotated[tuple[_Even, ...], Field(min_length=3, max_length=3)] = (256, 256, 256)
    dropout: float = Field(0.0, ge=0, lt=1)
    cutoff: float = Field(_CUTOFFS[0], gt=0, lt=1)
    denoising: NonNegativeFloat = 0.0

    def learn(self, training: Training) -> State:
        import torch

        from prismless.methods.families.networks import convolutional
        from prismless.methods.families.networks.training import train

        assert training.spectra is not None
        matrix, rng = training.sensing.matrix, named_rng(training.seed, "weights")
        state = convolutional.fixed_maps(matrix, training.spectra, self.cutoff, self.residual)
        state |= convolutional.initial_weights(
            matrix.shape[1], self.kernels, 2 * self.reach + 1, self.units, rng
        )
        network = convolutional.ConvolutionalNetwork(state, torch.float32, training.device)
        network.dropout = self.dropout
        moment = second_moment(unit_readings(matrix, training.spectra) @ matrix.T)
        return state | train(network, self, training) | {"moment": moment}

    def solver(self, state: State, sensing: Sensing) -> Solver:
        from prismless.methods.families.networks.convolutional import ConvolutionalNetwork

        # Double precision, so that a result does not depend on its place in a batch.
        network = ConvolutionalNetwork(state)
        directions, strengths, _ = sensing.svd
        strong = directions[:, strengths > self.cutoff * strengths[0]]
        complete = Completion(state["moment"], strong.T if sensing.kept is None else strong.T @ sensing.kept)
        denoise = Ridge.of(state["moment"], state["moment"])

        def solve(batch: Batch) -> Estimate:
            readings = complete(Batch(batch.readings @ strong, batch.noise))
            if self.denoising:
                readings = denoise(readings, self.denoising * batch.noise)
            return Estimate(network(network.tensor(readings)).numpy())

        return solve


PRESETS = {
    "cnn": Preset(
        Convolutional, "The paper's convolutional network, trained without noise", {"residual": False}
    ),
    "rescnn": Preset(Convolutional, "The paper's residual convolutional network, trained without noise"),
}
