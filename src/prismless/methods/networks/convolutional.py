"""The paper's CNN and ResCNN: five convolution layers and four dense ones on the pseudo-inverse."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear, max_pool2d

from prismless.arrays.types import Floats, rms
from prismless.methods.contract import State
from prismless.methods.networks.network import Network, convolve, new_layer, row_rms
from prismless.methods.noise_level import second_moment

CONVOLUTIONS = 5
HIDDEN_LAYERS = 3
# Directions in which the examples vary less than this, relative to the most, are not amplified further.
_WHITENING_FLOOR = 1e-5
_COLOUR = 0.25


def fixed_maps(matrix: Floats, spectra: Floats, cutoff: float, residual: bool) -> State:
    """The linear maps around the layers, which bring their input and their target near unit variance."""
    inverse = np.linalg.pinv(matrix, cutoff).T
    rough = spectra @ matrix.T @ inverse
    whitening = inverse @ _power(second_moment(rough), -0.5, _WHITENING_FLOOR)
    skip = inverse * residual
    readings = spectra @ matrix.T
    targets, size = spectra - readings @ skip, rms(readings @ whitening)
    colouring = _power(second_moment(targets), _COLOUR, 1e-8)
    colouring *= rms(targets.ravel()) / (rms(size) * rms(colouring.ravel()) * len(colouring) ** 0.5 + 1e-300)
    return {"matrix": matrix, "whitening": whitening, "colouring": colouring, "skip": skip}


def _power(moment: Floats, power: float, floor: float) -> Floats:
    variances, vectors = np.linalg.eigh(moment)
    return (vectors * (np.abs(variances) / max(variances[-1], 1e-300) + floor) ** power) @ vectors.T


def initial_weights(
    bands: int, kernels: Sequence[int], window: int, units: Sequence[int], rng: np.random.Generator
) -> State:
    state: State = {}
    for index, (before, after) in enumerate(pairwise((1, *kernels))):
        state |= new_layer(f"convolution{index}", (after, window, before), 1.0, rng)
    flattened = kernels[-1] * -(-bands // 2**CONVOLUTIONS)
    for index, (before, after) in enumerate(pairwise((flattened, *units))):
        state |= new_layer(f"dense{index}", (after, before), 1.0, rng)
    return state | new_layer("output", (bands, units[-1]), 0.0, rng)


class ConvolutionalNetwork(Network):
    dropout = 0.0

    def __call__(self, readings: Tensor, dropping: np.random.Generator | None = None) -> Tensor:
        whitened = readings @ self.arrays["whitening"]
        size = row_rms(whitened)
        features = (whitened / size)[:, None, :, None].permute(0, 3, 1, 2)
        for index in range(CONVOLUTIONS):
            features = convolve(features, *self.layer(f"convolution{index}"))
            # ReLU and max-pooling commute, and this order halves the ReLU's work.
            features = max_pool2d(features, (1, 2), ceil_mode=True).relu()
        features = features.permute(0, 2, 3, 1).flatten(1)
        for index in range(HIDDEN_LAYERS):
            features = linear(features, *self.layer(f"dense{index}")).relu()
            if dropping and self.dropout:
                kept = dropping.random(features.shape) >= self.dropout
                features = features * self.tensor(kept / (1 - self.dropout))
        output = linear(features, *self.layer("output")) @ self.arrays["colouring"]
        return torch.addmm(size * output, readings, self.arrays["skip"])

    def recover(self, spectra: Tensor, rng: np.random.Generator, learning: bool) -> Tensor:
        return self(spectra @ self.arrays["matrix"].T, rng if learning else None)

    def loss(self, errors: Tensor) -> Tensor:
        return errors.square().mean()
