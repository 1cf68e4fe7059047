"""The paper's CNN and ResCNN: five convolution layers and four dense ones on the pseudo-inverse."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from torch import Tensor
from torch.nn.functional import linear, max_pool2d

from prismless.arrays.rows import rms, second_moment
from prismless.arrays.types import Floats
from prismless.methods.contract import NOISE_FLOOR, State
from prismless.methods.families.networks.network import Network, convolve, layer, row_rms
from prismless.solvers.ridge import Ridge

_CONVOLUTIONS = 5
_HIDDEN_LAYERS = 3
# Directions in which the examples vary less than this, relative to the most, are not amplified further.
_WHITENING_FLOOR = 1e-5
# An output of unit variance stands for this fraction of the target's size.
_OUTPUT_GAIN = 0.33
# The convolutions' ReLUs start this far into their linear part.
_RELU_OFFSET = 4.0


def fixed_maps(matrix: Floats, spectra: Floats, cutoff: float, residual: bool) -> State:
    """The maps around the layers, which standardise their input and their target."""
    inverse, readings = np.linalg.pinv(matrix, cutoff).T, spectra @ matrix.T
    whitening = inverse @ _power(second_moment(readings @ inverse), -0.5, _WHITENING_FLOOR)
    skip = inverse * residual
    targets, brightness = spectra - readings @ skip, rms(readings)
    mean = brightness @ targets / (brightness @ brightness)
    targets -= np.outer(brightness, mean)
    colouring = _power(second_moment(targets), 0.25, 1e-8)
    size = np.linalg.norm(targets) / np.linalg.norm(readings @ whitening) * len(mean) ** 0.5
    colouring *= _OUTPUT_GAIN * size / np.linalg.norm(colouring)
    return {"whitening": whitening, "colouring": colouring, "mean": mean, "skip": skip}


def _power(moment: Floats, power: float, floor: float) -> Floats:
    variances, vectors = np.linalg.eigh(moment)
    return (vectors * (np.abs(variances) / max(variances[-1], 1e-300) + floor) ** power) @ vectors.T


def initial_weights(
    bands: int, kernels: Sequence[int], window: int, units: Sequence[int], rng: np.random.Generator
) -> State:
    """Weights through which the input passes linearly: most of the map to be learned is linear."""
    state: State = {}
    for index, (before, after) in enumerate(pairwise((2, *kernels))):
        half = _orthogonal(after // 2, window * before // 2, rng).reshape(after // 2, window, -1)
        state |= layer(f"convolution{index}", _mirrored(half / 2**0.5, inputs_paired=index > 0))
    flattened = kernels[-1] * -(-bands // 2**_CONVOLUTIONS)
    for index, (before, after) in enumerate(pairwise((flattened, *units))):
        state |= layer(f"dense{index}", _mirrored(_orthogonal(after // 2, before // 2, rng)))
    return state | layer("output", np.zeros((bands, units[-1])))


def _orthogonal(rows: int, columns: int, rng: np.random.Generator) -> Floats:
    left, _, right = np.linalg.svd(rng.standard_normal((rows, columns)), full_matrices=False)
    return left @ right


def _mirrored(half: Floats, inputs_paired: bool = True) -> Floats:
    """Units in pairs of opposite sign, whose difference is linear even after ReLU and max-pooling."""
    if inputs_paired:
        half = np.kron(half, [1, -1])
    return np.stack([half, -half], axis=1).reshape(-1, *half.shape[1:])


class ConvolutionalNetwork(Network):
    dropout = 0.0
    denoising = 0.0

    def __init__(self, state: State, device: str | None = None) -> None:
        super().__init__(state, device)
        self._filter = [self.tensor(each) for each in Ridge.of(state["moment"], state["moment"])]

    def forward(self, readings: Tensor, noise: Tensor, rng: np.random.Generator | None = None) -> Tensor:
        """Spectra from readings, in proportion to their size. The noise is relative to that size."""
        if self.denoising:
            directions, variances, cross = self._filter
            readings = (readings @ directions / (variances + (self.denoising * noise).square())) @ cross
        whitened = readings @ self.arrays["whitening"]
        size = row_rms(whitened)
        features = (whitened / size)[:, None, :, None]
        for index in range(_CONVOLUTIONS):
            features = convolve(features, *self.layer(f"convolution{index}"))
            # ReLU and max-pooling commute, and this order halves the ReLU's work.
            pooled = max_pool2d(features.permute(0, 3, 1, 2), (1, 2), ceil_mode=True)
            features = pooled.permute(0, 2, 3, 1).clamp(min=-_RELU_OFFSET)
        features = features.flatten(1)
        for index in range(_HIDDEN_LAYERS):
            features = linear(features, *self.layer(f"dense{index}")).relu()
            if self.training and rng and self.dropout:
                kept = rng.random(features.shape) >= self.dropout
                features = features * self.tensor(kept / (1 - self.dropout))
        output = linear(features, *self.layer("output")) @ self.arrays["colouring"]
        return size * output + row_rms(readings) * self.arrays["mean"] + readings @ self.arrays["skip"]

    def recover(self, readings: Tensor, noise: Tensor, rng: np.random.Generator) -> Tensor:
        return self(readings, (noise / row_rms(readings)).clamp(min=NOISE_FLOOR), rng)
