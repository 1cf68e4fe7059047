"""Bayesian linear regression of readings on layers of terms, with each layer's size chosen by the evidence.

A term is shared by all channels, or each channel has its own. Free entries are a Gaussian process over the
bands, which is diagonal after one rotation of the pairs. So no matrix is larger than the number of terms.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.types import Flags, Floats
from prismless.instruments.calibration.band_kernel import BandKernel

ENTRIES = "entries"
# Priors on the variances, as this many observations of this size. A layer's is relative to its typical size.
_LAYER_COUNT, _LAYER_VARIANCE = 1.0, 0.25
# The noise that is expected, which is about 50 dB.
_NOISE_VARIANCE = 0.003**2
# A channel's noise follows that of all channels until it has about this many readings of its own.
_POOLED_COUNT = 30.0
_MOST_UPDATES = 15
_SETTLED = 0.2


@dataclass(frozen=True, eq=False)
class Design:
    """inputs: (pair, band + 1) weighted spectra, and their weights.

    columns: (channel, pair, term + 1), each term's effect at its typical size, and last the target.
    names, own: (term,) each term's layer, and whether each channel has its own. Such terms come first.
    lost: how many directions of each reading were removed, as an offset or a scale.
    largest: a limit on the variance of some layers.
    """

    inputs: Floats
    columns: Floats
    names: NDArray[np.str_]
    own: Flags
    lost: int
    largest: Mapping[str, float]

    def unexplained(self) -> Variances:
        """No layers, and all of the target as noise."""
        return Variances(
            {}, np.full(len(self.columns), np.mean(self.columns[..., -1] ** 2) + _NOISE_VARIANCE)
        )

    def __getitem__(self, pairs: Flags) -> Design:
        return replace(self, inputs=self.inputs[pairs], columns=self.columns[:, pairs])

    @property
    def readings(self) -> float:
        """How many independent readings each channel has."""
        return len(self.inputs) * (1 - self.lost / len(self.columns))

    @property
    def noise_count(self) -> float:
        """The weight of the noise's prior. With one reading, little else tells noise from gain errors."""
        return 6.0 if len(self.inputs) == 1 else 3.0

    def only(self, layers: Collection[str]) -> Design:
        if (kept := np.isin(self.names, list(layers))).all():
            return self
        columns = self.columns[..., np.append(kept, True)]
        return replace(self, columns=columns, names=self.names[kept], own=self.own[kept])


@dataclass(frozen=True, eq=False)
class FreeEntries:
    """The prior of row c is a Gaussian with the covariance `size[c]² * kernel`.

    spread: (pair, band + 1) the design's inputs times the kernel.
    """

    size: Floats
    kernel: BandKernel
    spread: Floats

    def __getitem__(self, pairs: Flags) -> FreeEntries:
        return replace(self, spread=self.spread[pairs])


@dataclass(frozen=True, eq=False)
class Variances:
    """Of each layer that is fitted, relative to its typical size; and (channel,) of the weighted noise."""

    layers: dict[str, float]
    noise: Floats


class Regression:
    """The design, reduced to what every posterior needs."""

    def __init__(self, design: Design, free: FreeEntries | None = None) -> None:
        columns, inputs = design.columns, design.inputs
        # Every fold has a regression, and their copies of the columns would fill the memory.
        self.design, self.free = replace(design, columns=columns[:, :0].copy()), free
        self.power, self.modes, self.rotated = np.zeros(0), inputs[:, :0], self.design.columns
        if free is not None:
            basis, reduced = np.linalg.qr(inputs) if len(inputs) > inputs.shape[1] else (None, inputs)
            spread = free.spread if basis is None else basis.T @ free.spread
            power, modes = np.linalg.eigh(spread @ reduced.T)
            self.power, self.modes = power.clip(0), modes if basis is None else basis @ modes
            self.rotated = np.tensordot(self.modes, columns, (0, 1)).swapaxes(0, 1).copy()
        # Of the part that free entries cannot reach.
        self.gram = columns.mT @ columns - self.rotated.mT @ self.rotated

    def fitted(self, start: Variances, layers: Collection[str]) -> Posterior:
        """The posterior of these layers, at the variances that maximise the evidence."""
        sizes = {name: start.layers.get(name) or self._first_size(name, start) for name in layers}
        best = Posterior(self, replace(start, layers=sizes))
        if len(self.design.inputs) <= self.design.own[np.isin(self.design.names, list(layers))].sum():
            # These layers can stand in for the noise, and the updates creep along that valley: try its end.
            quiet = Posterior(self, Variances(sizes, 0 * start.noise + _NOISE_VARIANCE))
            best = min(best, Posterior(self, quiet.better_variances()), key=lambda each: each.cost)
        for _ in range(_MOST_UPDATES):
            previous, best = best, Posterior(self, best.better_variances())
            if abs(previous.cost - best.cost) < _SETTLED + 1e-4 * len(self.design.inputs) * len(self.gram):
                break
        return best

    def _first_size(self, name: str, start: Variances) -> float:
        """A new layer starts as large as the noise. From far below it, the updates would never lift it."""
        design = self.design
        if name == ENTRIES and self.free is not None:
            effect = self.power.sum() * np.sum(self.free.size**2)
        else:
            diagonal = self.gram.diagonal(0, 1, 2) + np.sum(self.rotated**2, axis=1)
            effect = diagonal[:, :-1][:, design.names == name].sum()
        size = start.noise.sum() * len(design.inputs) / effect if effect > 0 else 1.0
        return float(np.clip(size, _LAYER_VARIANCE, design.largest.get(name, np.inf)))


class Posterior:
    """values: (channel, term) in typical sizes. names: those of the terms that are fitted.

    The channels' own terms are eliminated first, which leaves one small system for the shared ones.
    Inside, every term has a prior variance of 1.
    """

    def __init__(self, regression: Regression, variances: Variances) -> None:
        self.regression, self.variances, design = regression, variances, regression.design
        sizes = np.sqrt([variances.layers.get(name, 0.0) for name in design.names])
        used, noise = sizes > 0, variances.noise[:, None]
        self.names, own = design.names[used], int(design.own[used].sum())
        self._kept, self._sizes, self._own = (
            np.append(np.flatnonzero(used), -1),
            np.append(sizes[used], 1),
            own,
        )
        self._free = variances.layers.get(ENTRIES, 0.0) * (
            regression.free.size**2 if regression.free else 0 * noise[:, 0]
        )
        # The share of each rotated reading's variance that is noise.
        self._share = noise / (noise + np.outer(self._free, regression.power))

        rows, shared = self._precision(self._share)
        self._inner = np.linalg.inv(rows[..., :own] + np.eye(own))
        self._coupling = self._inner @ rows[..., own:]
        shared = shared - np.tensordot(rows[..., own:], self._coupling, ((0, 1), (0, 1)))
        self._outer = np.linalg.inv(shared[:-1, :-1] + np.eye(len(shared) - 1))
        mean = self._outer @ shared[:-1, -1]
        self._mean = np.column_stack([self._coupling @ np.append(-mean, 1), np.tile(mean, (len(noise), 1))])
        self.values = np.zeros((len(noise), len(used)))
        self.values[:, used] = self._mean * sizes[used]
        self._taken = np.column_stack([-self.values, np.ones(len(noise))])[..., None]
        self._misses = (regression.rotated @ self._taken)[..., 0]

    def _precision(self, weights: Floats) -> tuple[Floats, Floats]:
        """The rows of each channel's own terms, and the block of the shared ones summed over the channels."""
        gram, kept, own, noise = self.regression.gram, self._kept, self._own, self.variances.noise
        rotated = self.regression.rotated * np.sqrt(weights / noise[:, None])[..., None]
        flat = rotated.reshape(-1, rotated.shape[2])
        rows = gram[:, kept[:own]] / noise[:, None, None] + rotated[..., kept[:own]].mT @ rotated
        shared = (np.tensordot(1 / noise, gram, 1) + flat.T @ flat)[np.ix_(kept[own:], kept[own:])]
        scale = np.outer(self._sizes, self._sizes)
        return rows[..., kept] * scale[:own], shared * scale[own:, own:]

    @property
    def dual(self) -> Floats:
        """(channel, pair) such that the free entries are `dual @ spread`."""
        return (
            (self._free / self.variances.noise)[:, None] * self._share * self._misses
        ) @ self.regression.modes.T

    def misses(self, design: Design) -> Floats:
        """(pair, channel) what is left of the target of `design`, which may hold other pairs."""
        misses, free = (design.columns @ self._taken)[..., 0], self.regression.free
        if free is not None:
            misses -= np.linalg.multi_dot([self.dual, free.spread, design.inputs.T])
        return misses.T

    def errors(self, layers: Collection[str]) -> tuple[Floats, Floats]:
        """The covariance (channel, term, term) of own terms if all shared ones were known; and the errors
        (mode, channel, term) of all terms that come from the shared `layers`, one standard deviation each.
        """
        own, sizes = self._own, self._sizes[:-1]
        open_terms = np.isin(self.names[own:], list(layers))
        shared = np.zeros((len(open_terms), open_terms.sum()))
        shared[open_terms] = np.linalg.cholesky(
            np.linalg.inv(np.linalg.inv(self._outer)[open_terms][:, open_terms])
        )
        modes = np.concatenate(
            [-self._coupling[..., :-1] @ shared, np.tile(shared, (len(self._inner), 1, 1))], 1
        )
        return self._inner * np.outer(sizes[:own], sizes[:own]), modes.transpose(2, 0, 1) * sizes

    @cached_property
    def _squares(self) -> tuple[Floats, Floats]:
        """(channel,) sums of squares of the noise and of the free entries, each over its variance."""
        noise, rotated = self.variances.noise, self._share * self._misses**2
        rest = (self._taken.mT @ self.regression.gram @ self._taken).ravel().clip(0)
        of_noise, of_entries = (np.sum(share * rotated, axis=1) for share in (self._share, 1 - self._share))
        return (rest + of_noise) / noise, of_entries / noise

    @cached_property
    def cost(self) -> float:
        """-2 log of the evidence and of the variances' priors."""
        noise, mean, layers = self.variances.noise, self._mean, np.array(list(self.variances.layers.values()))
        squares = (
            np.sum(self._squares) + np.sum(mean[:, : self._own] ** 2) + np.sum(mean[0, self._own :] ** 2)
        )
        volume = self.regression.design.readings * np.log(noise).sum() - np.log(self._share).sum()
        volume -= np.linalg.slogdet(self._inner)[1].sum() + np.linalg.slogdet(self._outer)[1]
        priors = self.regression.design.noise_count * _surprise(noise.mean() / _NOISE_VARIANCE)
        priors += _POOLED_COUNT * _surprise(noise * np.mean(1 / noise))
        return float(squares + volume + priors + _LAYER_COUNT * _surprise(layers / _LAYER_VARIANCE))

    def better_variances(self) -> Variances:
        """MacKay's update: each layer's sum of squares over the number of values that the data fix."""
        design, own, noise = self.regression.design, self._own, self.variances.noise
        coupling = self._coupling[..., :-1]
        unknown = self._inner.diagonal(0, 1, 2) + np.sum(coupling @ self._outer * coupling, axis=2)
        counts = np.append(np.sum(1 - unknown, axis=0), 1 - self._outer.diagonal())
        squares = np.append(np.sum(self._mean[:, :own] ** 2, axis=0), self._mean[0, own:] ** 2)
        found = {
            name: (squares[self.names == name].sum(), counts[self.names == name].sum())
            for name in self.variances.layers
        }

        # The values that the terms determine are taken partly from the noise, and partly from free entries.
        from_noise, taken = counts.sum(), np.sum(1 - self._share, axis=1)
        if ENTRIES in found:
            rows, shared = self._precision(self._share**2)
            crossed = np.tensordot(
                coupling, rows[..., :own] @ coupling - 2 * rows[..., own:-1], ((0, 1), (0, 1))
            )
            from_noise = np.sum(self._inner * rows[..., :own]) + np.sum(
                self._outer * (shared[:-1, :-1] + crossed)
            )
            found[ENTRIES] = self._squares[1].sum(), taken.sum() - counts.sum() + from_noise
        layers = {}
        for name, (total, count) in found.items():
            size = (self.variances.layers[name] * total + _LAYER_COUNT * _LAYER_VARIANCE) / (
                max(count, 0) + _LAYER_COUNT
            )
            layers[name] = min(size, design.largest.get(name, np.inf))
        left, scatter = (
            np.maximum(design.readings - taken - from_noise / len(noise), 0),
            noise * self._squares[0],
        )
        pooled = (scatter.sum() + design.noise_count * _NOISE_VARIANCE) / (left.sum() + design.noise_count)
        return Variances(layers, (scatter + _POOLED_COUNT * pooled) / (left + _POOLED_COUNT))


def _surprise(ratios: Floats) -> float:
    """-2 log likelihood, less its least, of one value under variances of `ratios` times its square."""
    return float(np.sum(np.log(ratios) + 1 / ratios - 1))
