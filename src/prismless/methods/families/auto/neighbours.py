"""The expert that stays close to the examples: a mixture with one Gaussian about each (Parzen windows).

A Gaussian spans its example, the differences to that one's nearest neighbours, and smooth changes in
proportion to the example. Where a library is dense, that is far tighter than any one covariance.
"""

from functools import cache

import numpy as np

from prismless.arrays.rows import evenly, rms, unit_rows
from prismless.arrays.types import Floats
from prismless.methods.contract import Batch
from prismless.methods.families.gp.adaptation import Process
from prismless.methods.families.gp.noise import MIXED

# These bound the time: Gaussians, the strongest directions that count, and the likeliest that are averaged.
_MOST_COMPONENTS = 640
_MOST_ROWS = 40
_AVERAGED = 24
# Enough to span the local variation, whose differences overstate it by about a factor of two.
_NEIGHBOURS = 12
_NEIGHBOUR_WEIGHT = 0.5
# Smooth changes are this many cosines, with this share of the variance that the bumps of `gp` have.
_COSINES = 64
_CHANGE_WEIGHT = 0.2
# Even where an example is dark, it may change as if it had this share of its mean.
_DARK = 0.05
# The noise over a Gaussian's size.
_RATIOS = np.geomspace(1e-5, 1, 24)
# The noise that `gp` found is trusted to about a factor of two.
_NOISE_SPREAD = 0.7
_ROWS_AT_ONCE = 16


class Mixture:
    """examples: (example, band), each with a unit reading."""

    def __init__(self, examples: Floats, process: Process) -> None:
        from scipy.fft import idct

        rows, bands = min(process.rows, _MOST_ROWS), examples.shape[1]
        matrix, self._directions = process.matrix[:rows], process.directions[:, :rows]
        self.rows = rows
        centres = evenly(len(examples), _MOST_COMPONENTS)
        shapes = unit_rows(examples)
        near = np.argsort(-shapes[centres] @ shapes.T, axis=1, kind="stable")[:, 1 : _NEIGHBOURS + 1]
        self._examples, self._members = examples, np.column_stack([centres, near])
        # From an example and its neighbours to the example and the differences.
        self._mixing = np.eye(near.shape[1] + 1)
        self._mixing[1:, 0] = -1
        self._mixing[1:] *= np.sqrt(_NEIGHBOUR_WEIGHT / _NEIGHBOURS)

        bumps = process.prior.atoms[: process.prior.bumps]
        cosines = idct(np.eye(min(_COSINES, bands), bands), norm="ortho")
        self._cosines = cosines * np.sqrt(_CHANGE_WEIGHT * np.sum((cosines @ bumps.T) ** 2, axis=1))[:, None]
        levels = np.abs(examples[centres])
        self._levels = levels / levels.mean(axis=1, keepdims=True) + _DARK
        changes = np.stack([(self._levels * row) @ self._cosines.T for row in matrix], axis=2)
        self._seen = np.concatenate([self._mixing @ (examples @ matrix.T)[self._members], changes], axis=1)
        # Errors count relative to the spectrum, so one that is mostly where the device is blind counts less.
        self._log_odds = -2 * np.log(rms(examples[centres]))

        @cache
        def axes(known: bool) -> tuple[Floats, Floats, Floats]:
            """Directions (row, component x row) in which each Gaussian and its noise are both independent."""
            covariance, noise = self._seen.mT @ self._seen, np.eye(rows)[None]
            if not known:
                noise = np.einsum(
                    "k,ckij->cij", MIXED, process.kinds.shapes(examples[centres])[..., :rows, :rows]
                )
            whitening = np.linalg.inv(np.linalg.cholesky(noise))
            power, directions = np.linalg.eigh(whitening @ covariance @ whitening.mT)
            variances = np.maximum(power, 0)[..., None] + _RATIOS**2
            volume = np.log(variances).sum(axis=1) - 2 * np.linalg.slogdet(whitening)[1][:, None]
            return whitening.mT @ directions, 1 / variances, volume

        self._axes = axes

    def __call__(self, batch: Batch, noise: Floats) -> tuple[Floats, Floats]:
        """The posterior mean, for about this noise, and the log density of the first `rows` directions."""
        readings, axes = batch.readings @ self._directions, self._axes(bool(np.isfinite(batch.noise_spread)))
        parts = [
            self._solve(readings[start : start + _ROWS_AT_ONCE], noise[start : start + _ROWS_AT_ONCE], *axes)
            for start in range(0, len(batch), _ROWS_AT_ONCE)
        ]
        spectrum, evidence = map(np.concatenate, zip(*parts, strict=True))
        return spectrum, evidence

    def _solve(
        self, readings: Floats, noise: Floats, directions: Floats, precisions: Floats, volume: Floats
    ) -> tuple[Floats, Floats]:
        count, rows = readings.shape
        turned = readings @ directions
        log_size = np.log(np.square(turned) @ precisions / rows + 1e-200)
        excess = np.log(_RATIOS) + log_size / 2 - np.log(np.maximum(noise, _RATIOS[0]))[:, None]
        density = (-0.5 * (rows * log_size + volume[:, None] + (excess / _NOISE_SPREAD) ** 2)).swapaxes(0, 1)
        best = np.argsort(-density.max(axis=2) - self._log_odds, axis=1, kind="stable")[:, :_AVERAGED]
        samples = np.arange(count)[:, None]
        log_odds = density[samples, best] + self._log_odds[best, None]
        odds = np.exp(np.maximum(log_odds - log_odds.max(axis=(1, 2), keepdims=True), -100))
        odds /= odds.sum(axis=(1, 2), keepdims=True)
        weighted = directions[best] @ (precisions[best] @ odds[..., None] * turned[best, samples][..., None])
        own, changes = np.split((self._seen[best] @ weighted)[..., 0], [len(self._mixing)], axis=2)
        shares = np.zeros((count, len(self._examples)))
        np.add.at(shares, (samples[..., None], self._members[best]), own @ self._mixing)
        spectrum = shares @ self._examples + np.sum(self._levels[best] * (changes @ self._cosines), axis=1)
        return spectrum, density.max(axis=(1, 2)) - rows / 2 * (1 + np.log(2 * np.pi))
