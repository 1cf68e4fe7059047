"""The unrolled network: learned steps choose a Gaussian prior, and exact steps condition it on the reading.

The prior is a multiple of the library's second moment plus bumps of several widths, each with its own
mean and variance. Bands are grouped into cells, and a learned step is a convolution over the cells.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear, pad, silu

from prismless.arrays.types import Floats
from prismless.methods.contract import NOISE_FLOOR, State
from prismless.methods.networks.network import Network, convolve, new_layer, row_rms
from prismless.methods.noise_level import second_moment, unit_readings

_MOST_CELLS = 44
# An exact step costs the cube of its rows, so weaker directions of a reading get one linear step at the end.
_MOST_ROWS = 48
# The bumps of one cell: (full width at half maximum in cells, how many).
_BUMPS = ((0.4, 3), (0.9, 2), (1.8, 1), (3.2, 1), (5.5, 1))
_BUMPS_A_CELL = sum(count for _, count in _BUMPS)
_FEATURES_A_BUMP = 4
_GLOBAL_OUTPUTS = 3
_FIRST_LOG_VARIANCE = -5.0
_LOG_LIMIT = 14.0
# Keeps the Cholesky factor within single precision.
_JITTER = 3e-6

_SNR_RANGE_DB = (15.0, 75.0)
_NOISE_FREE_SHARE = 0.12
_NOISE_MISSTATED = 0.2  # standard deviation of the logarithm of the true noise over the stated one
_LOSS_GROUPS = 4


def fixed_maps(matrix: Floats, spectra: Floats) -> State:
    """The instrument, the library and the bumps, along the principal directions of the library's readings."""
    moment = second_moment(unit_readings(matrix, spectra))
    variances, directions = np.linalg.eigh(matrix @ moment @ matrix.T)
    variances, directions = np.maximum(variances[::-1], 0), directions[:, ::-1]
    matrix = directions.T @ matrix
    bumps = _bumps(matrix.shape[1])
    # Scaled so that each width is as visible in the readings as the library is.
    visible = (np.square(bumps @ matrix.T) / (variances + 1e-7))[..., :_MOST_ROWS].sum(axis=2).mean(axis=0)
    return {
        "directions": directions,
        "variances": variances,
        "matrix": matrix,
        "cross": matrix @ moment,
        "bumps": bumps / np.sqrt(visible[:, None] + 1e-12),
        "band_size": np.sqrt(np.trace(moment) / len(moment)),
        "lowest": np.array(0.0 if spectra.min() >= 0 else -np.inf),
    }


def _cells(bands: int) -> tuple[int, int]:
    """How many cells there are, and the bands in each."""
    size = -(-bands // _MOST_CELLS)
    return -(-bands // size), size


def _bumps(bands: int) -> Floats:
    """(cell, bump, band)."""
    cells, size = _cells(bands)
    widths, offsets = np.array(
        [(width, (n + 0.5) / count) for width, count in _BUMPS for n in range(count)]
    ).T
    centres = np.arange(cells)[:, None] + offsets
    distance = 2 * ((np.arange(bands) + 0.5) / size - centres[..., None]) / widths[:, None]
    # Tails are cut, since subnormal numbers are slow.
    return np.exp2(-np.square(distance)) * (np.abs(distance) < 5)


def initial_weights(bands: int, stages: int, width: int, rng: np.random.Generator) -> State:
    """Weights with which the network is close to the Wiener estimate."""
    cells, size = _cells(bands)
    state = new_layer("place", (cells, width), 0.0, rng)
    del state["weight.place.bias"]
    for stage in range(stages):
        state |= new_layer(f"{stage}.read", (width, size + _FEATURES_A_BUMP * _BUMPS_A_CELL), 1.0, rng)
        state |= new_layer(f"{stage}.context", (width, width + 2), 1.0, rng)
        state |= new_layer(f"{stage}.near", (width, 3, width), 1.0, rng)
        state |= new_layer(f"{stage}.far", (width, 3, width), 0.5, rng)
        state |= new_layer(f"{stage}.bumps", (2 * _BUMPS_A_CELL, width), 0.0, rng)
        state |= new_layer(f"{stage}.global", (_GLOBAL_OUTPUTS, width), 0.0, rng)
    return state


class UnrolledNetwork(Network):
    def __init__(self, state: State, dtype: torch.dtype = torch.float64, device: str = "cpu") -> None:
        super().__init__(state, dtype, device)
        self._stages = sum(name.endswith(".read.matrix") for name in state)
        self._bumps = self.arrays["bumps"].flatten(0, 1)
        self._seen = self._bumps @ self.arrays["matrix"][:_MOST_ROWS].T
        self._outer = (self._seen[:, :, None] * self._seen[:, None]).flatten(1)
        self._doubt: Tensor | float = 0.0

    def distrust(self, covariance: Floats) -> None:
        """Add noise with this covariance along the principal directions."""
        self._doubt = self.tensor(covariance[:_MOST_ROWS, :_MOST_ROWS])

    def __call__(self, readings: Tensor, noise: Tensor) -> Tensor:
        """Spectra from readings along the principal directions, and their noise (sample, 1)."""
        arrays, count = self.arrays, len(readings)
        size = row_rms(readings)
        readings, noise = readings / size, (noise / size).clamp(min=NOISE_FLOOR)
        level = (noise + 1e-4).log() / 2 + 2.5
        log_variance = readings.new_full((count, len(self._bumps)), _FIRST_LOG_VARIANCE)
        log_gains = readings.new_zeros(count, _GLOBAL_OUTPUTS)
        spectrum, evidence = self._condition(readings, noise, log_variance, 0.0, log_gains)
        hidden = arrays["weight.place.matrix"]
        for stage in range(self._stages):
            hidden = self._learned_step(
                stage, hidden, spectrum, evidence, torch.cat([level, log_gains[:, :1] / 4], 1)
            )
            change, mean = linear(hidden, *self.layer(f"{stage}.bumps")).chunk(2, dim=2)
            log_variance = (log_variance + 2 * change.flatten(1)).clamp(-_LOG_LIMIT, _LOG_LIMIT)
            log_gains = log_gains + linear(hidden.mean(dim=1), *self.layer(f"{stage}.global"))
            log_gains = log_gains.clamp(-_LOG_LIMIT, _LOG_LIMIT)
            last = stage == self._stages - 1
            spectrum, evidence = self._condition(
                readings, noise, log_variance, mean.flatten(1), log_gains, last
            )
        if readings.shape[1] > _MOST_ROWS:
            weak = slice(_MOST_ROWS, None)
            misfit = readings[:, weak] - spectrum @ arrays["matrix"][weak].T
            total = arrays["variances"][weak] + noise.square() * log_gains[:, 2:].exp() + 1e-12
            spectrum = spectrum + (misfit / total) @ arrays["cross"][weak]
        return size * torch.maximum(spectrum, arrays["lowest"])

    def _learned_step(
        self, stage: int, hidden: Tensor, spectrum: Tensor, evidence: list[Tensor], levels: Tensor
    ) -> Tensor:
        """The next hidden state (sample, cell, width)."""
        cells, size = _cells(spectrum.shape[1])
        shape = _compress(pad(spectrum, (0, cells * size - spectrum.shape[1])) / self.arrays["band_size"] * 3)
        features = torch.cat([each.unflatten(1, (cells, -1)) for each in (shape, *evidence)], dim=2)
        hidden = hidden + linear(features, *self.layer(f"{stage}.read"))
        context = linear(torch.cat([hidden.mean(dim=1), levels], dim=1), *self.layer(f"{stage}.context"))
        update = (hidden + context[:, None])[:, None].permute(0, 3, 1, 2)
        update = convolve(silu(update), *self.layer(f"{stage}.near"))
        update = convolve(silu(update), *self.layer(f"{stage}.far"), dilation=2)
        return hidden + update.permute(0, 2, 3, 1)[:, 0]

    def _condition(
        self,
        readings: Tensor,
        noise: Tensor,
        log_variance: Tensor,
        mean: Tensor | float,
        log_gains: Tensor,
        last: bool = False,
    ) -> tuple[Tensor, list[Tensor]]:
        """The posterior mean, and what the reading says about each bump. `mean` is in standard deviations."""
        seen, rows = self._seen, self._seen.shape[1]
        deviation, gains = (log_variance / 2).exp(), log_gains.exp()
        variance, prior = deviation.square(), deviation * mean
        diagonal = gains[:, :1] * self.arrays["variances"][:rows] + gains[:, 1:2] * noise.square() + 1e-12
        misfit = readings[:, :rows] - prior @ seen
        with torch.no_grad():
            covariance = (variance @ self._outer).unflatten(1, (rows, rows))
            covariance.diagonal(dim1=1, dim2=2).add_(diagonal).mul_(1 + _JITTER)
            precision = _inverse(covariance + self._doubt)
            dual = _apply(precision, misfit)
        if torch.is_grad_enabled():
            # A step of refinement has the gradient of the solve, without one through the inverse.
            left = misfit - (variance * (dual @ seen.T)) @ seen - diagonal * dual
            dual = dual + _apply(precision, left - left.detach())
        pull = dual @ seen.T
        heights = prior + variance * pull
        spectrum = heights @ self._bumps + (gains[:, :1] * dual) @ self.arrays["cross"][:rows]
        if last:
            return spectrum, []
        sharpness = (precision.flatten(1) @ self._outer.T).clamp(min=1e-12)
        score = pull * sharpness.rsqrt()
        return spectrum, [
            _compress(score),
            _compress(heights * sharpness.sqrt()),
            log_variance / 4 + 1,
            sharpness.log() / 4,
        ]

    def recover(self, spectra: Tensor, rng: np.random.Generator, learning: bool) -> Tensor:
        """The noise falls from the first spectrum to the last."""
        count = len(spectra)
        place = (np.arange(count) + rng.random(count)) / count / (1 - _NOISE_FREE_SHARE)
        stated = 10 ** (-np.interp(place, (0, 1), _SNR_RANGE_DB, right=np.inf)[:, None] / 20)
        true = stated * rng.lognormal(0, _NOISE_MISSTATED, (count, 1))
        readings = spectra @ self.arrays["matrix"].T
        size = row_rms(readings)
        return self(
            readings + size * self.tensor(true * rng.standard_normal(readings.shape)),
            size * self.tensor(stated),
        )

    def loss(self, errors: Tensor) -> Tensor:
        """The logarithm makes a relative gain count the same at every noise level."""
        groups = row_rms(errors).tensor_split(min(_LOSS_GROUPS, len(errors)))
        return torch.stack([group.mean() for group in groups]).log().mean()

    def score(self, errors: Tensor) -> Tensor:
        return self.loss(errors).exp()


def _compress(values: Tensor) -> Tensor:
    """Linear near zero and a square root far from it; much cheaper than asinh."""
    return values * (1 + values.abs()).rsqrt()


def _inverse(covariance: Tensor) -> Tensor:
    factor = torch.linalg.cholesky_ex(covariance)[0]
    identity = torch.eye(factor.shape[1], dtype=factor.dtype, device=factor.device)
    root = torch.linalg.solve_triangular(factor, identity, upper=False)
    return root.mT @ root


def _apply(matrices: Tensor, vectors: Tensor) -> Tensor:
    return (vectors[:, None] @ matrices)[:, 0]
