"""A multilayer perceptron that corrects the best linear estimate."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear, pad, silu

from prismless.arrays.rows import rms, second_moment
from prismless.arrays.types import Floats
from prismless.methods.contract import State
from prismless.methods.families.networks.network import LEAST_NOISE, Network, layer, row_rms
from prismless.solvers.ridge import Ridge

# An output of 1 stands for this share of a typical band.
_OUTPUT_GAIN = 0.1
# Inputs are whitened but for this power of their variance: the weakest tell one material from another.
_COLOUR = 0.15


def initial_state(readings: Floats, spectra: Floats, units: Sequence[int], rng: np.random.Generator) -> State:
    """With these weights the network is the linear estimate."""
    size = np.sqrt(np.mean(readings**2))
    state = Ridge.of(second_moment(readings / size), readings.T @ spectra / size**2 / len(spectra))._asdict()
    state["band_size"] = np.median(rms(spectra) / rms(readings))
    for index, (before, after) in enumerate(pairwise((readings.shape[1] + 1, *units))):
        state |= layer(f"dense{index}", rng.normal(0, before**-0.5, (after, before)))
    return state | layer("output", np.zeros((spectra.shape[1], units[-1])))


class Perceptron(Network):
    def forward(self, readings: Tensor, noise: Tensor) -> Tensor:
        size, variances = row_rms(readings), self.arrays["variances"]
        noise = (noise / size).clamp(min=LEAST_NOISE)
        weights = readings / size / (variances + noise.square())
        # The strongest direction is mostly the mean.
        colour = (variances / (variances[-2:].min() + 1e-12)).clamp(max=1) ** _COLOUR
        features = torch.cat([weights * variances.sqrt() * colour, noise.log() / 2 + 2.5], dim=1)
        for index in range(len(self.weights) // 2 - 1):
            features = silu(linear(features, *self.layer(f"dense{index}")))
        correction = _OUTPUT_GAIN * self.arrays["band_size"] * linear(features, *self.layer("output"))
        return size * (weights @ self.arrays["cross"] + correction)

    def recover(self, readings: Tensor, noise: Tensor, rng: np.random.Generator) -> Tensor:
        if "sizes" in self.arrays:  # It learns from real pairs, and sees their size through a constant.
            readings = pad(readings, (0, 1), value=readings.shape[1] ** 0.5)
            noise = self.arrays["noise"].expand_as(noise)
        return self(readings @ self.arrays["directions"], noise)
