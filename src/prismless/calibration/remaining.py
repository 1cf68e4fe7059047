"""The errors that a calibration leaves: those of the matrix, and the covariance of the readings' noise."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prismless.arrays.groups import Numbers
from prismless.arrays.rows import evenly, rms
from prismless.arrays.types import Flags, Floats
from prismless.calibration.model import CURVE, Fit, times_kernel
from prismless.calibration.regression import ENTRIES
from prismless.instruments.entry_error import EntryError
from prismless.instruments.instrument import Instrument
from prismless.instruments.whitening import complement, covariance_power
from prismless.solvers.search import climb

# Correlation lengths, as shares of all channels and of all bands.
_CHANNEL_LENGTHS = (0.01, 0.03, 0.08)
_FINE_REFERENCE, _BROAD_REFERENCE = 0.03, 0.15
# Some noise is always white, or whitening would amplify whatever the residuals happen to lack.
_LEAST_WHITE = 3e-3
# Between these leverages the covariance fades to white. The fit's own error is then a half to a quarter of
# its held-out error.
_FADING = (0.5, 0.75)
_MOST_SEARCHED = 200
_LOG_WEIGHTS = np.arange(-9, 9.1, 1.5).tolist()


def matrix_error(fit: Fit) -> EntryError | None:
    """The posterior's spread about the fitted matrix, or what was known before if nothing was fitted."""
    point, posterior, names = fit.point, fit.posterior, fit.point.design.names
    # A scale, a curve or a smooth gain changes the spectrum that is found, but no reading shows it as noise.
    single = [name for name in fit.values if name not in ("scale", CURVE) and fit.terms(name).sum() == 1]
    rows = rms(fit.matrix[:, :-1])[:, None]
    inverse = np.divide(1, rows, out=np.zeros_like(rows), where=rows > 0)
    own, shared = (fit.effect(errors) * inverse for errors in posterior.errors(np.isin(names, single)))
    error = point.device.instrument.entry_error
    if ENTRIES in fit.corrections:
        # K - K Xᵀ (X K Xᵀ + I / ratio)⁻¹ X K, for a channel with the median ratio of signal to noise.
        design, regression = point.design, posterior.regression
        prior = posterior.variances.sizes[ENTRIES] * design.entry_size**2
        ratio = np.median(prior / posterior.variances.noise)
        weighted = regression.modes * np.sqrt(
            ratio / (1 + ratio * regression.power[: regression.modes.shape[1]])
        )
        seen = weighted.T @ np.column_stack([design.spectra, point.weights])
        spread = np.pad(weighted.T @ design.spread, ((0, 0), (0, 1)))
        # The entries make up for a part of any other error in a row.
        own, shared = (each - each @ seen.T @ spread for each in (own, shared))
        covariance = np.pad(point.entry_kernel(), (0, 1))
        covariance -= spread.T @ spread
        covariance *= np.median(prior * inverse[:, 0] ** 2)
        error = EntryError.of(np.ones(len(rows)), covariance)
    if not len(own) and not len(shared):
        return error
    error = error or EntryError(np.ones(len(rows)), np.zeros((0, fit.matrix.shape[1])))
    return replace(error, own=own if len(own) else error.own, shared=shared if len(shared) else error.shared)


def residual_covariance(
    instrument: Instrument,
    residuals: Floats,
    groups: Numbers,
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
    # Only the share 1 - leverage of the residuals is independent. More would predict each other exactly, and
    # seem to need no white noise. They still nearly do at that limit, so the cube keeps well below it.
    independent = max(int(len(groups) * (1 - leverage) ** 3), 3)
    searched = evenly(len(groups), min(independent, _MOST_SEARCHED), down=True)
    shares /= shares[searched].sum()
    scatter = residuals[usable] * (np.sqrt(shares) / rms(residuals[usable]))[:, None]
    priors = rows @ _priors(instrument) @ rows.T
    priors /= np.maximum(np.trace(priors, axis1=1, axis2=2), np.finfo(float).tiny)[:, None, None] / len(rows)

    def prior(log_weights: dict[str, float]) -> Floats:
        weights = np.exp([log_weights[str(part)] + log_weights["all"] - 1 for part in range(len(priors))])
        return np.tensordot(weights, priors, 1) + _LEAST_WHITE * priors[0]

    def cost(log_weights: dict[str, float]) -> float:
        held_out = _held_out_cost(prior(log_weights), scatter[searched], groups[searched], shares[searched])
        # The search compares ratios, so it needs a positive error.
        return float(np.exp(held_out / len(rows)))

    start = dict.fromkeys([*map(str, range(len(priors))), "all"], 0.0)
    structure = prior(climb(cost, dict.fromkeys(reversed(start), _LOG_WEIGHTS), start))
    white = np.interp(leverage, _FADING, (0, 1 - _LEAST_WHITE))
    structure += white / (1 - white) * (np.trace(structure) + np.sum(scatter**2)) / len(rows) * priors[0]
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
        times_kernel(response, bands / _FINE_REFERENCE, lambda distance: np.exp(-distance)),
        times_kernel(response, bands / _BROAD_REFERENCE, lambda distance: np.exp(-(distance**2) / 2)),
    )
    return np.array(
        [
            np.eye(instrument.channels),
            *(np.exp(-((across_channels / length) ** 2) / 2) for length in _CHANNEL_LENGTHS),
            *(blurred @ response.T for blurred in references),
        ]
    )


def _held_out_cost(prior: Floats, scatter: Floats, groups: Numbers, shares: Floats) -> float:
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
