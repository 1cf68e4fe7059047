"""What a network is: named arrays, and a function of them."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from prismless.errors import InputError
from prismless.methods.contract import State

# Far below the noise of training, so that a factor on "no noise" changes nothing and is not tuned by chance.
LEAST_NOISE = 2e-5


class Network(nn.Module, ABC):
    """Holds a State: its trained `weights`, and its fixed `arrays`. torch's random state is left alone.

    device: where it trains, in single precision. Without one it runs on the CPU in double precision, so that
        a result does not depend on its place in a batch.
    """

    def __init__(self, state: State, device: str | None = None) -> None:
        super().__init__()
        dtype, device = (torch.float32, device) if device else (torch.float64, "cpu")
        if device != "cpu" and not (device.startswith("cuda") and torch.cuda.is_available()):
            found = "'cpu' or 'cuda'" if torch.cuda.is_available() else "'cpu': torch finds no CUDA device"
            raise InputError(f"device {device!r} is not available; use {found}")
        self._dtype, self._device = dtype, device
        # A parameter's name may not hold a dot.
        tensors = {name.replace(".", "/"): self.tensor(values) for name, values in state.items()}
        self.weights = nn.ParameterDict({name: each for name, each in tensors.items() if "weight/" in name})
        self.arrays = nn.ParameterDict({name: each for name, each in tensors.items() if "/" not in name})
        self.requires_grad_(False).eval()

    def tensor(self, values: NDArray) -> Tensor:
        return torch.as_tensor(np.array(values, order="C"), dtype=self._dtype, device=self._device)

    def layer(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"weight/{name}/matrix"], self.weights[f"weight/{name}/bias"]

    @abstractmethod
    def recover(self, readings: Tensor, noise: Tensor, rng: np.random.Generator) -> Tensor:
        """Spectra from whole readings and their noise (sample, 1), in training."""


def layer(name: str, matrix: NDArray) -> State:
    """The weights of a layer with this matrix (output, ...) and no bias yet."""
    return {f"weight.{name}.matrix": matrix, f"weight.{name}.bias": np.zeros(len(matrix))}


def row_rms(rows: Tensor) -> Tensor:
    """(sample, 1), never quite zero."""
    return (rows.square().mean(dim=1, keepdim=True) + 1e-20).sqrt()


def convolve(features: Tensor, matrix: Tensor, bias: Tensor) -> Tensor:
    """Features (sample, row, place, channel) through kernels (output, tap, channel), along their places.

    On a CPU this channels-last 2-D form is about twice as fast as conv1d or an unfolded matrix product.
    """
    images, kernels = features.permute(0, 3, 1, 2), matrix[:, None].permute(0, 3, 1, 2)
    return torch.conv2d(images, kernels, bias, padding=(0, matrix.shape[1] // 2)).permute(0, 2, 3, 1)
