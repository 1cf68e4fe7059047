"""The expert that stays close to the examples: a mixture with one Gaussian about each (Parzen windows).

A Gaussian spans its example, the differences to that one's nearest neighbours, and smooth changes in
proportion to the example. Where a library is dense, that is far tighter than any one covariance.
"""

import numpy as np

from prismless.arrays.rows import evenly, unit_rows
from prismless.arrays.types import Floats
from prismless.methods.contract import Batch
from prismless.methods.families.gp.adaptation import Process
from prismless.methods.noise_evidence import SENSOR_SPREAD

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
# The noise over a Gaussian's size.
_RATIOS = np.geomspace(1e-5, 1, 24)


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
        self._levels = np.abs(examples[centres]) / np.abs(examples[centres]).mean(axis=1, keepdims=True)
        changes = np.stack([(self._levels * row) @ self._cosines.T for row in matrix], axis=2)
        # (component, term, row): the readings of the terms that each Gaussian spans.
        self._seen = np.concatenate([self._mixing @ (examples @ matrix.T)[self._members], changes], axis=1)
        # Along its own axes, a Gaussian's readings are independent at any level of white noise.
        power, self._axes = np.linalg.eigh(self._seen.mT @ self._seen)
        variances = np.maximum(power, 0)[..., None] + _RATIOS**2
        self._precisions, self._log_volume = 1 / variances, np.log(variances).sum(axis=1)

    def __call__(self, batch: Batch, noise: Floats) -> tuple[Floats, Floats]:
        """The posterior mean, for about this noise, and the log density of the first `rows` directions."""
        readings = batch.readings @ self._directions
        # A few readings at a time, so that the arrays over all components stay in the cache.
        chunks = np.array_split(np.arange(len(batch)), -(-len(batch) // 16))
        spectra, evidence = zip(*(self._solve(readings[each], noise[each]) for each in chunks), strict=True)
        return np.concatenate(spectra), np.concatenate(evidence)

    def _solve(self, readings: Floats, noise: Floats) -> tuple[Floats, Floats]:
        count, rows = readings.shape
        turned = readings @ self._axes
        # For each component and ratio: its likeliest size, and how far the noise is then from that expected.
        log_size = np.log(np.square(turned) @ self._precisions / rows + 1e-200)
        excess = np.log(_RATIOS) + log_size / 2 - np.log(np.maximum(noise, _RATIOS[0]))[:, None]
        density = -0.5 * (rows * log_size + self._log_volume[:, None] + (excess / SENSOR_SPREAD) ** 2)
        density = density.swapaxes(0, 1)
        best = np.argsort(-density.max(axis=2), axis=1, kind="stable")[:, :_AVERAGED]
        samples, top = np.arange(count)[:, None], density.max(axis=(1, 2))
        odds = np.exp(np.maximum(density[samples, best] - top[:, None, None], -100))
        odds /= odds.sum(axis=(1, 2), keepdims=True)
        precisions = self._precisions[best] @ odds[..., None]
        weighted = self._axes[best] @ (precisions * turned[best, samples][..., None])
        own, changes = np.split((self._seen[best] @ weighted)[..., 0], [len(self._mixing)], axis=2)
        shares = np.zeros((count, len(self._examples)))
        np.add.at(shares, (samples[..., None], self._members[best]), own @ self._mixing)
        spectrum = shares @ self._examples + np.sum(self._levels[best] * (changes @ self._cosines), axis=1)
        return spectrum, top - rows / 2 * (1 + np.log(2 * np.pi))
