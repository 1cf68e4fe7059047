"""What a filter design minimises: the error of the best linear estimate, over a library and locally in it."""

import numpy as np

from prismless.arrays.rows import unit_rows
from prismless.arrays.types import Floats
from prismless.errors import InputError

_NEIGHBOURS = 60
_NEIGHBOURHOODS = 256
_DRAWN = 6
_LOCAL_SHARE = 0.8
# A neighbourhood's prior also holds this much of the library's leading directions.
_BROAD, _BROAD_DIRECTIONS = 0.003, 60


def linear_error(
    prior: Floats, response: Floats, noise: float, extra_variance: Floats
) -> tuple[float, Floats, Floats]:
    """The log of the mean square error, and its gradients by the response and by each channel's variance.

    prior: rows whose Gram matrix is the spectra's second moment.
    noise: the noise variance over the mean square reading.
    """
    readings = response @ prior.T
    signal = readings @ readings.T
    variance = noise * np.trace(signal) / len(signal) + extra_variance
    weights = np.linalg.solve(signal + np.diag(variance), readings)
    estimator, cross = weights @ prior, readings @ prior
    error = np.sum(prior**2) - np.sum(estimator * cross)
    gram = estimator @ estimator.T
    by_response = (gram @ readings - estimator @ prior.T) @ prior + noise * np.diag(gram).mean() * cross
    return float(np.log(error)), 2 * by_response / error, np.diag(gram) / error


class DesignObjective:
    """A mean of `linear_error` over priors. Local ones stand in for methods that adapt to each reading."""

    def __init__(self, spectra: Floats, snr_db: float, rng: np.random.Generator) -> None:
        if not spectra.any():
            raise InputError("every spectrum is zero")
        spectra = spectra[spectra.any(axis=1)] / np.abs(spectra).max()
        self.moment = spectra.T @ spectra / np.sum(spectra**2)
        variances, directions = np.linalg.eigh(self.moment)
        self._library = (directions * np.sqrt(np.maximum(variances, 0))).T
        self._spectra, self._noise, self._rng = spectra, 10 ** (-snr_db / 10), rng
        shapes = unit_rows(spectra)
        centres = shapes[rng.permutation(len(shapes))[:_NEIGHBOURHOODS]]
        self._neighbours = np.argsort(-centres @ shapes.T, axis=1)[:, :_NEIGHBOURS]

    def gradients(self, response: Floats, extra_variance: Floats) -> tuple[Floats, Floats]:
        """Those of `linear_error`, for the library and a few neighbourhoods drawn at random."""
        broad = np.sqrt(_BROAD) * self._library[-_BROAD_DIRECTIONS:]
        near = self._spectra[self._rng.choice(self._neighbours, _DRAWN)]
        priors = [self._library, *(np.vstack([rows / np.linalg.norm(rows), broad]) for rows in near)]
        shares = [1 - _LOCAL_SHARE] + [_LOCAL_SHARE / _DRAWN] * _DRAWN
        _, by_response, by_variance = zip(
            *(linear_error(prior, response, self._noise, extra_variance) for prior in priors), strict=True
        )
        return np.tensordot(shares, by_response, 1), np.tensordot(shares, by_variance, 1)

    def choose(self, candidates: Floats, count: int) -> list[int]:
        """Rows of `candidates`, each the one that tells most about the library after those before it."""
        cross = candidates @ self.moment
        noise = self._noise * np.mean(np.sum(cross * candidates, axis=1))
        chosen: list[int] = []
        for _ in range(count):
            variance = np.einsum("cb,cb->c", cross, candidates) + noise
            gain = np.einsum("cb,cb->c", cross, cross) / variance
            gain[chosen] = -np.inf
            chosen.append(best := int(gain.argmax()))
            cross -= np.outer(candidates @ cross[best] / variance[best], cross[best])
        return chosen
