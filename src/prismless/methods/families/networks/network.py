"""What a network is: named arrays, a function of them, and a loss."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from prismless.errors import InputError
from prismless.methods.contract import State

# Far below the noise of training, so that a factor on "no noise" changes nothing and is not tuned by chance.
LEAST_NOISE = 2e-5
_SNR_RANGE_DB = (15.0, 75.0)
_NOISE_FREE_SHARE = 0.12
_NOISE_MISSTATED = 0.2  # standard deviation of the logarithm of the true noise over the stated one
_LOSS_GROUPS = 4


class Network(nn.Module, ABC):
    """Holds a State: its trained `weights`, and its fixed `arrays`. torch's random state is left alone."""

    def __init__(self, state: State, dtype: torch.dtype = torch.float64, device: str = "cpu") -> None:
        super().__init__()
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
    def recover(self, examples: Tensor, rng: np.random.Generator) -> Tensor:
        """The reconstructions of examples, each of which is a spectrum and then any real reading of it."""

    @abstractmethod
    def loss(self, errors: Tensor) -> Tensor:
        """What training lowers, for the errors (sample, band) of `recover`."""

    def score(self, errors: Tensor) -> Tensor:
        """The RMSE by which the best epoch is chosen."""
        return row_rms(errors).mean()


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


class NoisyNetwork(Network):
    """A network that is told each reading's noise, and is trained across noise levels.

    It is called with readings along the library's principal directions, and their noise (sample, 1).
    """

    def readings_of(self, examples: Tensor, rng: np.random.Generator) -> Tensor:
        return examples @ self.arrays["matrix"].T

    def recover(self, examples: Tensor, rng: np.random.Generator) -> Tensor:
        """Simulate readings whose noise falls from the first example to the last, and reconstruct them."""
        count = len(examples)
        place = (np.arange(count) + rng.random(count)) / count / (1 - _NOISE_FREE_SHARE)
        stated = 10 ** (-np.interp(place, (0, 1), _SNR_RANGE_DB, right=np.inf)[:, None] / 20)
        readings = self.readings_of(examples, rng)
        draw = stated * rng.lognormal(0, _NOISE_MISSTATED, (count, 1)) * rng.standard_normal(readings.shape)
        size = row_rms(readings)
        return self(readings + size * self.tensor(draw), size * self.tensor(stated))

    def loss(self, errors: Tensor) -> Tensor:
        """The logarithm makes a relative gain count the same at every noise level."""
        groups = row_rms(errors).tensor_split(min(_LOSS_GROUPS, len(errors)))
        return torch.stack([group.mean() for group in groups]).log().mean()

    def score(self, errors: Tensor) -> Tensor:
        return self.loss(errors).exp()
