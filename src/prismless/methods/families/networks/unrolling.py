"""The unrolled network: learned steps choose a Gaussian prior, and exact steps condition it on the reading.

The prior is a multiple of the library's second moment plus bumps of several widths, each with its own
mean and variance. Bands are grouped into cells, and a learned step is a convolution over the cells.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear, pad, silu

from prismless.arrays.profiles import gaussian
from prismless.arrays.rows import second_moment
from prismless.arrays.types import Floats
from prismless.methods.contract import State
from prismless.methods.families.networks.network import LEAST_NOISE, Network, convolve, layer, row_rms
from prismless.methods.sensing import unit_readings

_MOST_CELLS = 44
# An exact step costs the cube of its rows, so weaker directions of a reading get one linear step at the end.
_MOST_ROWS = 48
# The bumps of one cell: (full width at half maximum in cells, how many).
_BUMPS = ((0.4, 3), (0.9, 2), (1.8, 1), (3.2, 1), (5.5, 1))
_BUMPS_A_CELL = sum(count for _, count in _BUMPS)
_FEATURES_A_BUMP = 4
_GAINS = 3  # on the library's moment, on the noise, and on the noise in the weaker directions
_FIRST_LOG_VARIANCE = -5.0
_LOG_LIMITS = (-14.0, 8.0)
# Keeps the Cholesky factor within single precision.
_JITTER = 3e-6


def fixed_maps(matrix: Floats, spectra: Floats) -> State:
    """The instrument, the library and the bumps, along the principal directions of the library's readings."""
    moment = second_moment(unit_readings(matrix, spectra))
    variances, directions = np.linalg.eigh(matrix @ moment @ matrix.T)
    variances, directions = np.maximum(variances[::-1], 0), directions[:, ::-1].copy()
    matrix = directions.T @ matrix
    bumps = _bumps(matrix.shape[1])
    # At unit variance, a bump of any width shows in the readings as much as one direction of the library.
    visible = (np.square(bumps @ matrix.T) / (variances + 1e-7))[..., :_MOST_ROWS].sum(axis=2).mean(axis=0)
    return {
        "directions": directions,
        "variances": variances,
        "matrix": matrix,
        "cross": matrix @ moment,
        "bumps": bumps / np.sqrt(visible[:, None] + 1e-12),
        "band_size": np.array(np.sqrt(np.trace(moment) / len(moment))),
        "lowest": np.array(0.0 if spectra.min() >= 0 else -np.inf),
    }


def _cells(bands: int) -> tuple[int, int]:
    """How many cells there are, which is even, and the bands in each."""
    size = -(-bands // _MOST_CELLS)
    return 2 * -(-bands // (2 * size)), size


def _bumps(bands: int) -> Floats:
    """(cell, bump, band)."""
    cells, size = _cells(bands)
    widths, offsets = np.array(
        [(width, (n + 0.5) / count) for width, count in _BUMPS for n in range(count)]
    ).T
    centres = np.arange(cells)[:, None] + offsets
    return gaussian(((np.arange(bands) + 0.5) / size - centres[..., None]) / widths[:, None], reach=2.5)


def initial_weights(bands: int, stages: int, width: int, rng: np.random.Generator) -> State:
    """Weights with which the network is close to the Wiener estimate."""
    cells, size = _cells(bands)
    shapes_and_gains = {
        "read": ((width, size + _FEATURES_A_BUMP * _BUMPS_A_CELL), 1.0),
        "context": ((width, width + 2), 1.0),
        "near": ((width, 3, width), 1.0),
        "far": ((width, 3, width), 0.5),
        "bumps": ((2 * _BUMPS_A_CELL, width), 0.0),
        "gains": ((_GAINS, width), 0.0),
    }
    state: State = {"weight.cells": np.zeros((cells, width))}
    for stage in range(stages):
        for name, (shape, gain) in shapes_and_gains.items():
            state |= layer(f"{stage}.{name}", rng.normal(0, np.sqrt(gain / np.prod(shape[1:])), shape))
    return state


class _Prior(NamedTuple):
    log_variance: Tensor  # (sample, bump)
    mean: Tensor  # (sample, bump), in standard deviations
    log_gains: Tensor  # (sample, gain)


class _Posterior(NamedTuple):
    spectrum: Tensor  # (sample, band)
    heights: Tensor  # (sample, bump)
    mean_gradient: Tensor  # (sample, bump): the gradient of the reading's log likelihood in each bump's mean


class UnrolledNetwork(Network):
    def __init__(self, state: State, device: str | None = None) -> None:
        super().__init__(state, device)
        self._stages = sum(name.endswith(".read.matrix") for name in state)
        self._bumps = self.arrays["bumps"].flatten(0, 1)
        self._variances = self.arrays["variances"][:_MOST_ROWS]
        self._seen = self._bumps @ self.arrays["matrix"][:_MOST_ROWS].T
        self._outer = (self._seen[:, :, None] * self._seen[:, None]).flatten(1)
        self._extra_covariance = torch.zeros_like(self._outer[0])

    def add_noise_covariance(self, covariance: Floats) -> None:
        """Allow for further noise, with this covariance along the principal directions."""
        self._extra_covariance = self.tensor(covariance[:_MOST_ROWS, :_MOST_ROWS].ravel())

    def recover(self, readings: Tensor, noise: Tensor, rng: np.random.Generator) -> Tensor:
        return self(readings @ self.arrays["directions"], noise)

    def forward(self, readings: Tensor, noise: Tensor) -> Tensor:
        size = row_rms(readings)
        readings, noise = readings / size, (noise / size).clamp(min=LEAST_NOISE)
        flat = readings.new_zeros(len(readings), len(self._bumps))
        prior = _Prior(flat + _FIRST_LOG_VARIANCE, flat, flat[:, :_GAINS])
        posterior = self._exact_step(prior, readings, noise)
        hidden = self.weights["weight/cells"]
        for stage in range(self._stages):
            prior, hidden = self._learned_step(stage, hidden, prior, posterior, noise)
            posterior = self._exact_step(prior, readings, noise)
        weak = slice(_MOST_ROWS, None)
        misfit = readings[:, weak] - posterior.spectrum @ self.arrays["matrix"][weak].T
        total = self.arrays["variances"][weak] + noise.square() * prior.log_gains[:, 2:].exp() + 1e-12
        spectrum = posterior.spectrum + (misfit / total) @ self.arrays["cross"][weak]
        return size * torch.maximum(spectrum, self.arrays["lowest"])

    def _learned_step(
        self, stage: int, hidden: Tensor, prior: _Prior, posterior: _Posterior, noise: Tensor
    ) -> tuple[_Prior, Tensor]:
        """A better prior, and the next hidden state (sample, cell, width)."""
        hidden = hidden + linear(self._features(prior, posterior, noise), *self.layer(f"{stage}/read"))
        overall = [hidden.mean(dim=1), (noise + 1e-4).log() / 2 + 2.5, prior.log_gains[:, :1] / 4]
        context = linear(torch.cat(overall, dim=1), *self.layer(f"{stage}/context"))
        near = convolve(silu(hidden + context[:, None])[:, None], *self.layer(f"{stage}/near"))
        # Even and odd cells as two rows: a dilated convolution, which torch runs slowly in double precision.
        alternate = silu(near[:, 0]).unflatten(1, (-1, 2)).transpose(1, 2).contiguous()
        hidden = hidden + convolve(alternate, *self.layer(f"{stage}/far")).transpose(1, 2).flatten(1, 2)
        change, mean = linear(hidden, *self.layer(f"{stage}/bumps")).chunk(2, dim=2)
        log_variance = prior.log_variance + 2 * change.flatten(1)
        log_gains = prior.log_gains + linear(hidden.mean(dim=1), *self.layer(f"{stage}/gains"))
        better = _Prior(log_variance.clamp(*_LOG_LIMITS), mean.flatten(1), log_gains.clamp(*_LOG_LIMITS))
        return better, hidden

    def _features(self, prior: _Prior, posterior: _Posterior, noise: Tensor) -> Tensor:
        """(sample, cell, feature), each of the order of 1."""
        bands = posterior.spectrum.shape[1]
        cells, size = _cells(bands)
        gradient_variance = (1 / (self._variances + noise.square() + 1e-9)) @ self._seen.square().T + 1e-12
        features = (
            _compress(3 / self.arrays["band_size"] * pad(posterior.spectrum, (0, cells * size - bands))),
            _compress(3 * posterior.heights),
            _compress(3 * posterior.mean_gradient * (prior.log_variance / 2).exp()),
            _compress(posterior.mean_gradient * gradient_variance.rsqrt()),
            prior.log_variance / 4 + 1,
        )
        return torch.cat([each.unflatten(1, (cells, -1)) for each in features], dim=2)

    def _exact_step(self, prior: _Prior, readings: Tensor, noise: Tensor) -> _Posterior:
        """The posterior mean given the strongest directions of the readings."""
        seen, rows = self._seen, len(self._variances)
        deviation, gains = (prior.log_variance / 2).exp(), prior.log_gains.exp()
        variance, mean = deviation.square(), deviation * prior.mean
        diagonal = gains[:, :1] * self._variances + gains[:, 1:2] * noise.square() + 1e-12
        diagonal = diagonal + _JITTER * (variance @ seen.square())
        misfit = readings[:, :rows] - mean @ seen
        with torch.no_grad():
            covariance = torch.addmm(self._extra_covariance, variance, self._outer).unflatten(1, (rows, rows))
            covariance.diagonal(dim1=1, dim2=2).add_(diagonal)
            factor = torch.linalg.cholesky_ex(covariance.mT)[0]
            dual = _solve(factor, misfit)
        if misfit.requires_grad:
            # A step of refinement has the gradient of the solve, without a costly one through the factor.
            left = misfit - (variance * (dual @ seen.T)) @ seen - diagonal * dual
            dual = dual + _solve(factor, left - left.detach())
        mean_gradient = dual @ seen.T
        heights = mean + variance * mean_gradient
        spectrum = heights @ self._bumps + (gains[:, :1] * dual) @ self.arrays["cross"][:rows]
        return _Posterior(spectrum, heights, mean_gradient)


def _compress(values: Tensor) -> Tensor:
    """Linear near zero and a square root far from it; much cheaper than asinh."""
    return values * (1 + values.abs()).rsqrt()


def _solve(factor: Tensor, vectors: Tensor) -> Tensor:
    half = torch.linalg.solve_triangular(factor, vectors[..., None], upper=False)
    return torch.linalg.solve_triangular(factor.mT, half, upper=True)[..., 0]
