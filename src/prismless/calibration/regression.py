"""Bayesian linear regression with one variance for each correction, chosen by the evidence.

For channel c, with one row for each pair:

    t_c = U_c u_c + V_c v + X e_c + noise,      noise ~ N(0, σ_c² I)

`u_c` are the channel's own terms, `v` those that all channels share, and `e_c` its free entries. A term of
correction k has the prior N(0, τ_k²), and the entries have N(0, τ² s_c² K) with a kernel K over the bands.

The entries are integrated out, which adds τ² s_c² X K Xᵀ to the noise. In the eigenvectors of X K Xᵀ that
sum is diagonal, so what is left is a weighted ridge regression. The variances maximise the evidence by the
fixed point of MacKay, "Bayesian interpolation" (1992).
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.types import Flags, Floats

ENTRIES = "entries"
# Each variance has a prior that counts as some observations (a scaled inverse chi-squared distribution).
# For a correction that is one observation of half its typical size, so the data can make it far larger.
_SIZE_COUNT, _SIZE_VARIANCE = 1.0, 0.5**2
# The noise is expected near 50 dB. This matters only where there are no more readings than terms.
_NOISE_COUNT, NOISE_VARIANCE = 4.0, 0.003**2
# A channel's noise follows that of all channels until it has about this many readings of its own.
_POOLED_COUNT = 30.0
_MOST_UPDATES = 20
# A change of -2 log evidence that is too small to decide anything.
_SETTLED = 0.2


@dataclass(frozen=True, eq=False)
class Design:
    """The rows of the regression, already weighted.

    Attributes
    ----------
    columns : (channel, pair, term + 1)
        U, then V, with each term at its typical size, and last the target t.
    names, own : (term,)
        Each term's correction, and whether it is part of U.
    counts : (channel, pair)
        How much of an independent reading each row is: 0 if clipped, and below 1 if an offset was removed.
    largest
        A limit on τ² for some corrections.
    spectra, spread, entry_size
        X, X K and s. Without free entries, X and X K have no columns.
    """

    columns: Floats
    names: NDArray[np.str_]
    own: Flags
    counts: Floats
    largest: Mapping[str, float]
    spectra: Floats
    spread: Floats
    entry_size: Floats

    def __getitem__(self, pairs: Flags) -> Design:
        columns, counts, spectra = self.columns[:, pairs], self.counts[:, pairs], self.spectra[pairs]
        return replace(self, columns=columns, counts=counts, spectra=spectra, spread=self.spread[pairs])

    def only(self, corrections: Collection[str]) -> Design:
        kept = np.isin(self.names, list(corrections))
        columns = self.columns[..., np.append(kept, True)]
        return replace(self, columns=columns, names=self.names[kept], own=self.own[kept])


@dataclass(frozen=True, eq=False)
class Variances:
    """τ² of each correction that is fitted, relative to its typical size; and σ² (channel,)."""

    sizes: dict[str, float]
    noise: Floats


class Regression:
    """A design, turned so that its rows are independent, and reduced to as few rows as give the same result.

    Attributes
    ----------
    modes : (pair, mode)
        The eigenvectors of X K Xᵀ. The first rows lie along them.
    power : (row,)
        Their eigenvalues, and zeros for the other rows.
    """

    def __init__(self, design: Design) -> None:
        basis, reduced = np.linalg.qr(design.spectra)
        power, modes = np.linalg.eigh(basis.T @ design.spread @ reduced.T)
        self.design, self.modes = design, basis @ modes
        self.rows = self.modes.T @ design.columns
        if len(power) < len(basis):
            rest = np.linalg.qr(design.columns - self.modes @ self.rows, mode="r")
            self.rows = np.concatenate([self.rows, rest], axis=1)
        self.power = np.pad(power.clip(0), (0, self.rows.shape[1] - len(power)))
        self.counts = design.counts.sum(axis=1)

    def fitted(self, corrections: Collection[str]) -> Posterior:
        """The posterior of these corrections, at the variances that maximise the evidence."""
        design, squares = self.design, np.sum(self.rows**2, axis=(0, 1))
        effects = {name: squares[:-1][design.names == name].sum() for name in corrections}
        if ENTRIES in effects:
            effects[ENTRIES] = self.power.sum() * np.sum(design.entry_size**2)
        # Each starts large enough to explain the whole target, and the noise low. From the other side, a
        # correction that is lost in the noise would grow only slowly.
        sizes = {
            name: float(np.clip(squares[-1] / (effect or np.inf), _SIZE_VARIANCE, design.largest.get(name)))
            for name, effect in effects.items()
        }
        best = Posterior(self, Variances(sizes, np.full(len(self.rows), NOISE_VARIANCE)))
        for _ in range(_MOST_UPDATES):
            previous, best = best, Posterior(self, best.better_variances())
            if abs(previous.cost - best.cost) < _SETTLED + 1e-4 * self.counts.sum():
                break
        return best


class Posterior:
    """The terms' posterior for given variances.

    With every term scaled to a prior variance of 1 and every row to a noise of 1, the precision is
    I + [U V]ᵀ [U V]. Each channel's own terms are eliminated first, which leaves one small system for the
    shared ones (the Schur complement).

    Attributes
    ----------
    values : (channel, term)
        The mean of each term of the design, in typical sizes. It is 0 for those that are not fitted.
    """

    def __init__(self, regression: Regression, variances: Variances) -> None:
        self.regression, self.variances, design = regression, variances, regression.design
        self._std = np.sqrt([variances.sizes.get(name, 0.0) for name in design.names])
        self._own, self._shared = (
            np.flatnonzero((self._std > 0) & part) for part in (design.own, ~design.own)
        )
        self._entry_variance = variances.sizes.get(ENTRIES, 0.0) * design.entry_size**2
        self._row_variance = variances.noise[:, None] + np.outer(self._entry_variance, regression.power)
        weights = self._row_variance[..., None] ** -0.5
        own = regression.rows[..., self._own] * self._std[self._own] * weights
        # The target goes along as a last column of V.
        shared = regression.rows[..., np.append(self._shared, -1)] * np.append(self._std[self._shared], 1)
        shared *= weights

        self._own_covariance = np.linalg.inv(np.eye(len(self._own)) + own.mT @ own)
        self._coupling = self._own_covariance @ (own.mT @ shared)
        left = shared - own @ self._coupling
        stacked = np.concatenate([left, self._coupling], axis=1).reshape(-1, shared.shape[2])
        schur = stacked.T @ stacked
        self._shared_covariance = np.linalg.inv(np.eye(len(self._shared)) + schur[:-1, :-1])
        self._shared_mean = self._shared_covariance @ schur[:-1, -1]
        self._own_mean = self._coupling @ np.append(-self._shared_mean, 1)
        self._residuals = left @ np.append(-self._shared_mean, 1)
        self._own_rows, self._shared_rows = own, left[..., :-1]

        self.values = np.zeros((len(own), len(design.names)))
        self.values[:, self._own], self.values[:, self._shared] = self._own_mean, self._shared_mean
        self.values *= self._std

    @cached_property
    def entries(self) -> Floats:
        """(channel, band) their mean: τ² s_c² K Xᵀ times the residuals over their variance."""
        modes = self.regression.modes
        dual = (self._residuals / np.sqrt(self._row_variance))[:, : modes.shape[1]]
        return self._entry_variance[:, None] * dual @ (modes.T @ self.regression.design.spread)

    def residuals(self, design: Design) -> Floats:
        """(pair, channel) what is left of the target of `design`, which may hold other pairs."""
        explained = (design.columns[..., :-1] @ self.values[..., None])[..., 0]
        return (design.columns[..., -1] - explained).T - design.spectra @ self.entries.T

    @cached_property
    def cost(self) -> float:
        """-2 log of the evidence and of the variances' priors, but for a constant."""
        noise, sizes = self.variances.noise, np.array(list(self.variances.sizes.values()))
        squares = np.sum(self._residuals**2) + np.sum(self._own_mean**2) + np.sum(self._shared_mean**2)
        volume = self.regression.counts @ np.log(noise) + np.log(self._row_variance / noise[:, None]).sum()
        volume -= np.linalg.slogdet(self._own_covariance)[1].sum()
        volume -= np.linalg.slogdet(self._shared_covariance)[1]
        priors = _SIZE_COUNT * _surprise(sizes / _SIZE_VARIANCE)
        priors += _NOISE_COUNT * _surprise(noise.mean() / NOISE_VARIANCE)
        priors += _POOLED_COUNT * _surprise(noise * np.mean(1 / noise))
        return float(squares + volume + priors)

    def better_variances(self) -> Variances:
        """MacKay's update: each variance is a sum of squares over the number of values that the data fix."""
        design, noise, sizes = self.regression.design, self.variances.noise, self.variances.sizes
        coupling = self._coupling[..., :-1]
        unknown = self._own_covariance.diagonal(0, 1, 2) + _quadratic(coupling, self._shared_covariance)
        names = design.names[np.append(self._own, self._shared)]
        squares = np.append(np.sum(self._own_mean**2, axis=0), self._shared_mean**2)
        fixed = np.append(np.sum(1 - unknown, axis=0), 1 - self._shared_covariance.diagonal())
        sums = {name: (squares[names == name].sum(), fixed[names == name].sum()) for name in sizes}

        # The noise and the entries share each row's residual, and the freedom that the terms leave it.
        leverage = _quadratic(self._own_rows, self._own_covariance)
        leverage += _quadratic(self._shared_rows, self._shared_covariance)
        of_noise = noise[:, None] / self._row_variance
        if ENTRIES in sizes:
            sums[ENTRIES] = (
                np.sum((1 - of_noise) * self._residuals**2),
                np.sum((1 - of_noise) * (1 - leverage)),
            )
        scatter = noise * np.sum(of_noise * self._residuals**2, axis=1)
        free = np.maximum(self.regression.counts - np.sum(1 - of_noise * (1 - leverage), axis=1), 0)

        better = {}
        for name, (total, count) in sums.items():
            size = (sizes[name] * total + _SIZE_COUNT * _SIZE_VARIANCE) / (max(count, 0) + _SIZE_COUNT)
            better[name] = min(size, design.largest.get(name, np.inf))
        pooled = (scatter.sum() + _NOISE_COUNT * NOISE_VARIANCE) / (free.sum() + _NOISE_COUNT)
        return Variances(better, (scatter + _POOLED_COUNT * pooled) / (free + _POOLED_COUNT))

    def errors(self, open_terms: Flags) -> tuple[Floats, Floats]:
        """Independent errors (mode, channel, term) of one standard deviation each, in typical sizes.

        First come those that each channel makes by itself. The second are those of the shared terms among
        `open_terms` (term,), with what they pass on to own terms. Other shared terms are taken as known.
        """
        own = np.zeros((len(self._own), *self.values.shape))
        own[..., self._own] = np.linalg.cholesky(self._own_covariance).transpose(2, 0, 1)
        kept = open_terms[self._shared]
        precision = np.linalg.inv(self._shared_covariance)[kept][:, kept]
        root = np.linalg.cholesky(np.linalg.inv(precision))
        shared = np.zeros((len(root), *self.values.shape))
        shared[..., self._shared[kept]] = root.T[:, None]
        shared[..., self._own] = -(self._coupling[..., :-1][..., kept] @ root).transpose(2, 0, 1)
        return own * self._std, shared * self._std


def _quadratic(rows: Floats, matrix: Floats) -> Floats:
    """`row @ matrix @ row` for each row."""
    return np.einsum("...i,...i", rows @ matrix, rows)


def _surprise(ratios: Floats) -> float:
    """-2 log likelihood, less its least, of one value under variances of `ratios` times its square."""
    return float(np.sum(np.log(ratios) + 1 / ratios - 1))
