"""The covariance of a calibration's errors, from fewer residuals than there are channels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.rows import evenly, rms
from prismless.arrays.types import Flags, Floats
from prismless.instruments.calibration.band_kernel import BandKernel
from prismless.instruments.instrument import Instrument
from prismless.instruments.whitening import complement, covariance_power
from prismless.solvers.search import climb

# Correlation lengths, as fractions of all channels and of all bands.
_CHANNEL_LENGTHS = (0.01, 0.03, 0.08)
_FINE_REFERENCE, _BROAD_REFERENCE = 0.03, 0.15
_LEAST_WHITE = 3e-3
_MOST_SEARCHED = 200
_LOG_WEIGHTS = np.arange(-9, 9.1, 1.5).tolist()


def residual_covariance(
    instrument: Instrument,
    residuals: Floats,
    groups: NDArray[np.intp],
    folds: Sequence[Flags] = (),
    leverage: float = 0.0,
) -> tuple[Floats | None, Floats]:
    """(channel, channel) with a mean variance of 1: the residuals' own scatter plus a structured prior.

    The prior's weights maximise the likelihood of each group's residuals given the other groups.
    The covariance whitens its own residuals too well. So they are returned too, each of the `folds` moved
    from the covariance without it to the final one.

    leverage: how far the fit follows its own pairs, from 0 to 1. The held-out residuals of a fit that follows
        them closely repeat each other, so they would claim that some directions have no error.
    """
    rows = complement(np.ones((instrument.channels, 1))) if instrument.offset else np.eye(instrument.channels)
    given, residuals = residuals, residuals @ rows.T
    usable = residuals.any(axis=1)
    if not usable.any():
        return None, given
    groups = groups[usable]
    # Only directions count, so one bad pair cannot take over, and repeats of a material count for less.
    shares = np.bincount(groups)[groups] ** -0.5
    searched = evenly(len(groups), _MOST_SEARCHED, down=True)
    shares /= shares[searched].sum()
    scatter = residuals[usable] * (np.sqrt(shares) / rms(residuals[usable]))[:, None]
    priors = rows @ _priors(instrument) @ rows.T
    priors /= np.maximum(np.trace(priors, axis1=1, axis2=2), np.finfo(float).tiny)[:, None, None] / len(rows)

    def prior(log_weights: dict[str, float]) -> Floats:
        weights = np.exp([log_weights[str(part)] + log_weights["all"] - 1 for part in range(len(priors))])
        return np.tensordot(weights, priors, 1) + (_LEAST_WHITE + leverage**2) * priors[0]

    def cost(log_weights: dict[str, float]) -> float:
        held_out = _held_out_cost(prior(log_weights), scatter[searched], groups[searched], shares[searched])
        # The search compares ratios, so it needs a positive error.
        return float(np.exp(held_out / len(rows)))

    start = dict.fromkeys([*map(str, range(len(priors))), "all"], 0.0)
    structure = prior(climb(cost, dict.fromkeys(reversed(start), _LOG_WEIGHTS), start))
    covariance = structure + scatter.T @ scatter
    colour, moved = covariance_power(covariance, 0.5), residuals.copy()
    for held in folds:
        others = scatter[~held[usable]]
        moved[held] = residuals[held] @ covariance_power(structure + others.T @ others, -0.5) @ colour
    covariance /= np.trace(covariance) / len(rows)
    covariance = rows.T @ covariance @ rows + np.eye(instrument.channels) - rows.T @ rows
    return covariance, given + (moved - residuals) @ rows


def _priors(instrument: Instrument) -> Floats:
    """White noise, errors that are smooth across channels, and readings of errors in the references."""
    channels, bands = np.linspace(0, 1, instrument.channels), instrument.axis.in_steps / instrument.bands
    across_channels = np.abs(channels[:, None] - channels)
    response = instrument.response / np.abs(instrument.response).max()
    references = (
        BandKernel(bands / _FINE_REFERENCE, lambda distance: np.exp(-distance)),
        BandKernel(bands / _BROAD_REFERENCE, lambda distance: np.exp(-(distance**2) / 2)),
    )
    return np.array(
        [
            np.eye(instrument.channels),
            *(np.exp(-((across_channels / length) ** 2) / 2) for length in _CHANNEL_LENGTHS),
            *(kernel.applied(response) @ response.T for kernel in references),
        ]
    )


def _held_out_cost(prior: Floats, scatter: Floats, groups: NDArray[np.intp], shares: Floats) -> float:
    """−2 log likelihood of each row's direction under `prior` plus the scatter of the other groups.

    Blocks of one inverse Gram matrix give the result of leaving out every group in turn.
    """
    from scipy.linalg import solve_triangular

    root = np.linalg.cholesky(prior)
    white = solve_triangular(root, scatter.T, lower=True)
    gram, same = np.eye(len(scatter)) + white.T @ white, groups[:, None] == groups
    blocks = np.linalg.inv(gram) * same
    distance = np.diag(np.linalg.inv(blocks)) - 1
    volume = 2 * np.log(np.diag(root)).sum() + np.linalg.slogdet(gram)[1]
    volume += same @ (2 * np.log(np.diag(np.linalg.cholesky(blocks))))
    return float(shares @ (len(prior) * np.log(distance) + volume))
