"""SOAP (Vyas et al. 2024): Adam, run in the eigenvectors of each weight matrix's gradient covariances."""

from typing import Any

import torch
from torch import Tensor

# The classes of torch.optim import the compiler, which takes longer than training a small network.
from torch.optim.adam import adam

_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.99, "eps": 1e-10, "weight_decay": 0, "amsgrad": False}
_COVARIANCE_MEMORY = 0.95
# Covariances and their eigenvectors cost more than the step itself, and change slowly.
_STEPS_A_COVARIANCE = 2
_STEPS_A_BASIS = 40
_LARGEST_ROTATED_SIDE = 512


class Soap:
    """The optimiser of one tensor. Without `rotate`, and on a vector, it is Adam."""

    def __init__(self, weight: Tensor, rotate: bool, decay: float) -> None:
        self._weight = weight.detach().view(len(weight), -1)
        self._decay = decay if weight.ndim > 1 else 0.0
        self._mean, self._square = torch.zeros_like(self._weight), torch.zeros_like(self._weight)
        self._covariances = {
            side: weight.new_zeros(size, size)
            for side, size in enumerate(self._weight.shape)
            if rotate and weight.ndim > 1 and size <= _LARGEST_ROTATED_SIDE
        }
        self._bases: dict[int, Tensor] = {}
        self._count = weight.new_zeros((), dtype=torch.float32)

    def step(self, gradient: Tensor, rate: float) -> None:
        gradient = gradient.reshape(self._weight.shape)
        move, rotated = torch.zeros_like(self._weight), self._rotated(gradient).contiguous()
        moments = [self._mean], [self._square], list[Tensor](), [self._count]
        adam([move], [rotated], *moments, fused=True, lr=rate, maximize=False, **_ADAM)
        self._weight.mul_(1 - rate * self._decay).add_(self._unrotated(move))
        if (steps := int(self._count)) % _STEPS_A_COVARIANCE == 0:
            for side, covariance in self._covariances.items():
                rows = gradient.T if side else gradient
                covariance.addmm_(rows, rows.T, beta=_COVARIANCE_MEMORY)
        if self._covariances and (steps % _STEPS_A_BASIS == 0 or steps in (4, 10, 20)):
            self._change_bases()

    def _change_bases(self) -> None:
        mean = self._unrotated(self._mean)
        for side, covariance in self._covariances.items():
            # The ridge keeps the rows of dead units from becoming subnormal, on which eigh fails.
            covariance.diagonal().add_(1e-8 * covariance.trace() + 1e-20)
            basis = torch.linalg.eigh(covariance)[1]
            overlap = (self._bases[side].T @ basis if side in self._bases else basis).square()
            self._square = self._square @ overlap if side else overlap.T @ self._square
            self._bases[side] = basis
        self._mean = self._rotated(mean)

    def _rotated(self, matrix: Tensor) -> Tensor:
        for side, basis in self._bases.items():
            matrix = matrix @ basis if side else basis.T @ matrix
        return matrix

    def _unrotated(self, matrix: Tensor) -> Tensor:
        for side, basis in self._bases.items():
            matrix = matrix @ basis.T if side else basis @ matrix
        return matrix
