"""The spectrum's posterior under a reading's adapted model: its mean, its spread and draws from it.

With V the atoms' variances, Phi the atoms and C the reading's covariance, the spectrum is normal with

    mean = Phi V Phi' A' C⁻¹ y,    covariance = Phi V Phi' - Phi V Phi' A' C⁻¹ A Phi V Phi'

(Rasmussen and Williams, Gaussian Processes for Machine Learning, 2006, section 2.2). If light is not
negative, the mean is then moved to the likeliest non-negative point. The directions that do not adapt
correct the result under the starting prior, in which they are independent.
"""

from dataclasses import dataclass

import numpy as np

from prismless.arrays.rows import dots, evenly
from prismless.arrays.types import Flags, Floats
from prismless.methods.contract import Batch
from prismless.methods.families.gp.adaptation import Adapted, Process

# The spread is computed, and the sign enforced, at this many bands: more than a device resolves.
_PROBES = 72
# The bound at zero gives by a third of a standard deviation, so that close probes do not fight each other.
_SOFTNESS = 0.1


@dataclass(frozen=True, eq=False)
class Summary:
    """mean, std: (sample, band). evidence: the log density of each reading."""

    mean: Floats
    std: Floats
    evidence: Floats
    converged: Flags


class Posterior:
    def __init__(self, process: Process) -> None:
        self._process, self._rest = process, slice(process.rows, None)
        self._probes = evenly(process.prior.atoms.shape[1], _PROBES)
        self._probed = np.ascontiguousarray(process.prior.atoms[:, self._probes])
        self._leading, self._squares = np.ascontiguousarray(process.leading.T), self._probed**2
        # The starting variance at the probes: what each direction could explain, and what none can.
        explained = process.basis.T @ self._probed
        self._unseen = np.sum((self._probed - process.basis @ explained) ** 2, axis=0)
        self._explained = np.pad(explained**2, ((0, len(process.power) - len(explained)), (0, 0)))

    def summary(self, model: Adapted) -> Summary:
        process, rest, damping = self._process, self._rest, self._damping(model)
        weighted = (model.precision @ model.readings[:, : process.rows, None])[..., 0]
        dual, converged = weighted @ process.leading.T, model.converged.copy()
        probed = (model.variances * dual) @ self._probed
        cross = np.array([(self._leading * weights) @ self._probed for weights in model.variances])
        gain = model.precision @ cross
        # In Joseph's form the gain's rounding cancels. The usual difference is lost to it without noise.
        slack = model.covariance @ gain - 2 * cross
        variance = np.maximum(
            model.variances @ self._squares + dots(gain.mT, slack.mT),
            dots(gain.mT, (model.noise_covariance @ gain).mT),
        )
        std = np.sqrt(variance) + 1e-150
        for sample in np.flatnonzero(process.nonnegative & (probed < -std / 4).any(axis=1)):
            near = probed[sample] < std[sample] / 2
            atoms, gains, slacks = (
                each[:, near] / std[sample, near] for each in (self._probed, gain[sample], slack[sample])
            )
            shared = gains.T @ slacks
            covariance = (atoms.T * model.variances[sample]) @ atoms + (shared + shared.T) / 2
            multipliers, solved = _multipliers(covariance, probed[sample, near] / std[sample, near])
            dual[sample] += atoms @ multipliers - process.leading @ (gains @ multipliers)
            converged[sample] &= solved
        mean = (model.variances * dual) @ process.prior.atoms
        mean += self._correction(model.readings[:, rest] - mean @ process.matrix[rest].T, damping)

        left = damping / (process.power + damping)
        leading = self._unseen + left[:, : process.rows] @ self._explained[: process.rows]
        variance *= (leading + left[:, rest] @ self._explained[rest]) / (
            leading + self._explained[rest].sum(axis=0)
        )
        std = np.array([np.interp(range(mean.shape[1]), self._probes, row) for row in np.sqrt(variance)])
        spread = model.rest_size[:, None] * (process.power[rest] + damping)
        beyond = np.sum(model.readings[:, rest] ** 2 / spread + np.log(2 * np.pi * spread), axis=1)
        return Summary(mean, std, model.leading_evidence - beyond / 2, converged)

    def deviations(self, model: Adapted, batch: Batch) -> Floats:
        """(sample, draw, band) about the mean: the errors made on spectra and noise drawn from the model."""
        process, rest, atoms = self._process, self._rest, self._process.prior.atoms
        errors, dampings = np.empty((len(batch), batch.draws, atoms.shape[1])), self._damping(model)
        for sample, rng in enumerate(batch.generators("gp")):
            variances, damping = model.variances[sample], dampings[sample]
            normal = rng.standard_normal((batch.draws, len(atoms) + len(process.power)))
            normal, normal_noise = normal[:, : len(atoms)], normal[:, len(atoms) :]
            levels, axes = np.linalg.eigh(model.noise_covariance[sample])
            noise = normal_noise[:, : process.rows] @ (axes * np.sqrt(np.abs(levels))) @ axes.T
            weights = normal * np.sqrt(variances)
            weighted = (weights @ process.leading + noise) @ model.precision[sample]
            error = (weights - variances * (weighted @ process.leading.T)) @ atoms
            left = error @ process.matrix[rest].T + model.start.noise[sample] * normal_noise[:, rest]
            errors[sample] = error - self._correction(left, damping)
        return errors

    def _damping(self, model: Adapted) -> Floats:
        """(sample, 1): the noise variance over the starting prior's size."""
        return (np.maximum(model.start.noise, model.stated_noise) ** 2 / model.rest_size)[:, None]

    def _correction(self, residual: Floats, damping: Floats) -> Floats:
        return residual / (self._process.power[self._rest] + damping) @ self._process.cross[self._rest]


def _multipliers(covariance: Floats, mean: Floats) -> tuple[Floats, bool]:
    """The pushes that take a Gaussian to its likeliest non-negative point, and whether they were found."""
    from scipy.linalg import solve_triangular
    from scipy.optimize import nnls

    try:
        root = np.linalg.cholesky(covariance + _SOFTNESS * np.eye(len(mean)))
        target = -solve_triangular(root, mean, lower=True, check_finite=False)
        return nnls(root.T, target, maxiter=30 * len(mean))[0], True
    except (RuntimeError, ValueError):
        return np.zeros(len(mean)), False
