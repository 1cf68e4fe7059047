"""A Gaussian process whose covariance adapts to each reading.

Every step moves the variance of each atom, of each width and of each stretch of the axis towards the
value that the reading's marginal likelihood prefers. Stopping after a few steps keeps the prior broad.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from prismless.arrays.rows import evenly
from prismless.arrays.types import Floats
from prismless.methods.contract import NOISE_FLOOR, Batch

# Only the strongest directions of the readings adapt, as the cost grows with the square of their number.
_ADAPTING_ROWS = 48
_VARIANCE_PROBES = 96
_RATIOS = np.geomspace(NOISE_FLOOR / 1e5, 10, 85)
# The log odds against noise that is larger than stated, as when the instrument has drifted.
_DOUBT = 7.0
_LEAST_SPREAD = 0.1
# The weight of the current variance, in readings, against what the measurement suggests.
_ATOM_INERTIA = 5.0
_GROUP_INERTIA = 0.7


@dataclass(frozen=True, eq=False)
class Posterior:
    """The state after some steps, for readings (sample, row) in the prior's principal directions."""

    readings: Floats
    variances: Floats
    noise: Floats
    size: Floats
    base_variance: Floats
    precision: Floats
    weighted: Floats
    base_evidence: Floats


class LocalProcess:
    """atoms: (atom, band). variances: their starting values. groups: (atom, group) memberships.

    `power` and `directions` are the eigenvalues and eigenvectors of the readings' starting covariance.
    """

    def __init__(self, matrix: Floats, atoms: Floats, variances: Floats, groups: Floats) -> None:
        atoms = atoms * np.sqrt(variances)[:, None]
        seen = atoms @ matrix.T
        _, strengths, directions = np.linalg.svd(np.linalg.qr(seen, mode="r"))
        self.power, self.directions = np.pad(strengths**2, (0, len(matrix) - len(strengths))), directions.T
        seen = seen @ self.directions
        self._rows = min(len(matrix), _ADAPTING_ROWS)
        self._atoms, self._seen = atoms, np.ascontiguousarray(seen[:, : self._rows])
        self._matrix = self.directions.T @ matrix
        self._cross = seen.T @ atoms
        self._groups = groups
        self._upper = np.triu_indices(self._rows)
        self._outer = self._seen[:, self._upper[0]] * self._seen[:, self._upper[1]]
        self._unpack = np.zeros((self._rows, self._rows), dtype=int)
        self._unpack[self._upper] = self._unpack.T[self._upper] = np.arange(len(self._upper[0]))
        self._probes = evenly(atoms.shape[1], _VARIANCE_PROBES)
        self._probed = np.ascontiguousarray(atoms[:, self._probes])

    def steps(self, batch: Batch) -> Iterator[Posterior]:
        """The posterior under the starting prior, then after each further step."""
        readings = batch.readings @ self.directions
        size, noise, firmness, base_evidence = self._start(readings, batch)
        leading, rows = readings[:, : self._rows], self._rows
        variances = np.repeat(size[:, None], len(self._atoms), axis=1)
        base_variance = self.power + (noise**2 / size)[:, None]
        # Only the adapting directions need the floor, to keep their covariance invertible.
        start = noise = np.maximum(noise, NOISE_FLOOR)
        twice_off_diagonal = np.where(self._upper[0] == self._upper[1], 1.0, 2.0)
        while True:
            covariance = (variances @ self._outer)[:, self._unpack]
            covariance[:, range(rows), range(rows)] += noise[:, None] ** 2
            precision = np.linalg.inv(covariance)
            weighted = (precision @ leading[..., None])[..., 0]
            yield Posterior(
                readings, variances, noise, size, base_variance, precision, weighted, base_evidence
            )
            found = np.square(weighted @ self._seen.T)
            expected = np.maximum((precision[:, *self._upper] * twice_off_diagonal) @ self._outer.T, 1e-100)
            change = np.log((found / expected + _ATOM_INERTIA) / (1 + _ATOM_INERTIA))
            found, expected = (
                (variances * values) @ self._groups + _GROUP_INERTIA for values in (found, expected)
            )
            change += np.log(found / expected) @ self._groups.T
            # Noisy readings say less about their prior, so they take shorter steps.
            variances = variances * np.exp(change / (1 + np.sqrt(start / 0.01))[:, None])
            residual = noise**4 * np.square(weighted).sum(axis=1)
            freedom = noise**2 * np.trace(precision, axis1=1, axis2=2)
            noise = np.sqrt((residual + firmness * start**2) / (freedom + firmness))

    def mean(self, posterior: Posterior) -> Floats:
        spectrum = (posterior.variances * (posterior.weighted @ self._seen.T)) @ self._atoms
        # The other directions correct this under the starting prior, in which they are independent.
        rest = slice(self._rows, None)
        residual = posterior.readings[:, rest] - spectrum @ self._matrix[rest].T
        return spectrum + (residual / posterior.base_variance[:, rest]) @ self._cross[rest]

    def std(self, posterior: Posterior) -> Floats:
        """The posterior standard deviation, exact at evenly spaced bands and interpolated between them."""
        variance = posterior.variances @ self._probed**2
        for row, (variances, precision) in enumerate(
            zip(posterior.variances, posterior.precision, strict=True)
        ):
            cross = (self._seen.T * variances) @ self._probed
            variance[row] -= np.sum(cross * (precision @ cross), axis=0)
        gains, explained = 1 / posterior.base_variance, self._cross[:, self._probes] ** 2
        prior = np.sum(self._probed**2, axis=0)
        left = [
            np.maximum(prior - gains[:, :rows] @ explained[:rows], 1e-13 * prior)
            for rows in (self._rows, None)
        ]
        std = np.sqrt(np.maximum(variance, 0) * left[1] / left[0])
        return np.array([np.interp(np.arange(self._atoms.shape[1]), self._probes, row) for row in std])

    def evidence(self, posterior: Posterior) -> Floats:
        """The log density of the readings under the adapted covariance."""
        rows = self._rows
        rest = posterior.size[:, None] * posterior.base_variance[:, rows:]
        return -0.5 * (
            np.sum(posterior.weighted * posterior.readings[:, :rows], axis=1)
            - np.linalg.slogdet(posterior.precision)[1]
            + np.sum(posterior.readings[:, rows:] ** 2 / rest + np.log(rest), axis=1)
            + len(self.power) * np.log(2 * np.pi)
        )

    def _start(self, readings: Floats, batch: Batch) -> tuple[Floats, Floats, Floats, Floats]:
        """The prior's likely size, the likely noise, how many rows vouch for it, and the log density."""
        rows = len(self.power)
        variances = self.power[:, None] + _RATIOS**2
        scatter = np.square(readings) @ (1 / variances)
        stated = batch.noise[:, None]

        def log_density(size: Floats) -> Floats:
            return -0.5 * (scatter / size + rows * np.log(2 * np.pi * size) + np.log(variances).sum(axis=0))

        free = scatter / rows
        if np.isinf(batch.noise_spread):
            sizes, odds, vouching = [free], [log_density(free)], [0.0]
        else:
            weight = 0.5 / max(batch.noise_spread, _LEAST_SPREAD) ** 2
            held = (scatter + weight * (stated / _RATIOS) ** 2) / (rows + weight)
            excess = (stated / _RATIOS) ** 2 / held
            drifted = np.where(free * _RATIOS**2 > 4 * stated**2, -_DOUBT, -np.inf)
            # At the floor, the stated noise is only an upper limit.
            drifted[(stated < 1.01 * NOISE_FLOOR) & (free * _RATIOS**2 < stated**2)] = -1
            sizes, vouching = [held, free], [weight, 0.0]
            odds = [
                log_density(held) - weight / 2 * (excess - 1 - np.log(excess)),
                log_density(free) + drifted,
            ]
        log_odds = np.stack(odds)
        best = log_odds.max(axis=(0, 2))
        belief = np.exp(log_odds - best[:, None])
        total = belief.sum(axis=(0, 2))
        chosen = belief.sum(axis=2).argmax(axis=0), np.arange(len(readings))
        belief, log_size = belief[chosen] / belief[chosen].sum(axis=1, keepdims=True), np.log(sizes)[chosen]
        size = np.exp(np.sum(belief * log_size, axis=1))
        noise = np.sum(belief * np.exp(log_size / 2) * _RATIOS, axis=1)
        rest = np.sum(1 / (1 + self.power[self._rows :] * (size / noise**2)[:, None]) ** 2, axis=1)
        return (
            size,
            noise,
            np.take(vouching, chosen[0]) + rest + 1,
            best + np.log(total),
        )
