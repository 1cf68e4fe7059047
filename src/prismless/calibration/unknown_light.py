"""Channel gains from readings of unknown light, by maximising their marginal likelihood under a library.

Spectra like the library's give readings close to a subspace, and wrong gains push them out of it.
"""

from typing import Any

import numpy as np

from prismless.arrays.groups import group_numbers, labels_of
from prismless.arrays.resample import spectra_on
from prismless.arrays.rows import evenly, rms, second_moment, unit_rows
from prismless.arrays.types import Floats, finite_array
from prismless.calibration.record import Record
from prismless.errors import InputError
from prismless.instruments.devices.physical import device_of
from prismless.instruments.instrument import Instrument, check_is_instrument
from prismless.instruments.readings import channels_last
from prismless.instruments.whitening import whitening

_MOST_READINGS, _MOST_EXAMPLES = 2000, 5000
_NOISE = 10 ** np.arange(-10, -0.9, 0.1)
_GAIN_VARIANCES = 10 ** np.arange(-7, -0.9, 0.1)
_STEPS = 10
_TYPICAL_NOISE = 0.003**2
# Readings this close differ by little more than that noise.
_SAME_LIGHT = 0.006
# The mixture's components, and the examples that each needs for its moment.
_MOST_PARTS, _EXAMPLES_A_CHANNEL = 6, 3
# Gains are the same for all light, so the readings are split into this many kinds, which have to agree.
_KINDS = 4
# Light that is unlike the library biases the gains however many readings there are. This weight keeps
# a library of lines from moving the gains of a device that saw smooth light.
_BIAS = 0.2
# -2 log likelihood that the gains must win.
_EVIDENCE = 10.0
# Where the readings fix the gains less well than this, wrong gains can make any light fit the library.
_MOST_GAIN_STD = 0.007
_UNDETERMINED = ["a wavelength shift, the overall scale and a smooth gain over bands, which need a lamp"]


def from_unknown_light(instrument: Instrument, measurements: Any, library: Any) -> Instrument:
    check_is_instrument(instrument)
    examples = spectra_on(instrument.axis, library, "the library's spectra")
    groups = group_numbers(examples, labels_of(library)).max() + 1
    expected = examples[evenly(len(examples), _MOST_EXAMPLES)] @ instrument.response.T
    readings = finite_array(channels_last(instrument, measurements), "measurements")
    readings = readings.reshape(-1, instrument.channels)
    rows = whitening(instrument)
    readings = (readings[evenly(len(readings), _MOST_READINGS)] - instrument.background) @ rows.T
    readings, sizes = unit_rows(readings[readings.any(axis=1)]) * np.sqrt(len(rows)), rms(expected @ rows.T)
    if not len(readings) or not sizes.any():
        raise InputError("the measurements or the library hold no signal")
    if groups < instrument.channels:
        raise InputError(
            f"the library has {groups} different spectra, but needs at least {instrument.channels}"
        )
    likelihood = _Likelihood(rows, expected[sizes > 0] / sizes[sizes > 0, None], readings)

    gains: Floats = np.zeros(instrument.channels)
    for step in range(_STEPS):
        scores, information, unlike = likelihood.slopes(gains)
        # The library is a sample too, and readings that it does not describe disagree among themselves.
        # Wrong gains also make light look strange, so that is judged only once they are taken out.
        inflation = 1 + likelihood.weights.sum() / groups
        if step >= _STEPS // 2:
            inflation += _disagreement(scores, information, readings, likelihood.weights) - 1
            inflation += likelihood.weights.sum() * _BIAS * unlike**2
        information = information * likelihood.weights.sum() / inflation
        gains, std, evidence = _posterior(
            information, likelihood.weights @ scores / inflation + information @ gains
        )
    if evidence < _EVIDENCE or std > _MOST_GAIN_STD:
        return Record(groups=0, undetermined=_UNDETERMINED).stamped(instrument, instrument)
    result = device_of(instrument).at({"gain": np.expm1(gains)[:, None]})
    moved, channels = {"gain": float(rms(gains))}, {"gain": np.expm1(gains).tolist()}
    record = Record(moved=moved, channels=channels, groups=0, undetermined=_UNDETERMINED)
    return record.stamped(result.replace(uncertainty=instrument.uncertainty | {"gain": std}), instrument)


class _Likelihood:
    """Whitened readings are a mixture of Gaussians, each reading at a scale of its own, plus noise.

    The components are the library's spectra from the most usual to the most unusual. The usual ones lie
    closest to a subspace, so readings like them say most about the gains.
    """

    def __init__(self, rows: Floats, expected: Floats, readings: Floats) -> None:
        from scipy.spatial.distance import cdist

        self._rows, self._readings, whole = rows, readings, second_moment(expected)
        power, directions = self._modes(whole)
        unusual = np.argsort((expected @ rows.T @ directions) ** 2 @ (1 / (power + _TYPICAL_NOISE)))
        parts = np.array_split(
            unusual, int(np.clip(len(expected) // (_EXAMPLES_A_CHANNEL * len(rows)), 1, _MOST_PARTS))
        )
        # Each part also gets the whole library as one more example, since it is a small sample.
        self._moments = np.array([second_moment(expected[part]) + whole / len(part) for part in parts])
        # Readings of the same light count as one.
        self.weights = 1 / np.sum(cdist(readings, readings) / np.sqrt(len(rows)) < _SAME_LIGHT, axis=1)

    def _modes(self, moments: Floats) -> tuple[Floats, Floats]:
        power, directions = np.linalg.eigh(self._rows @ moments @ self._rows.T)
        return power.clip(0), directions

    def slopes(self, log_gains: Floats) -> tuple[Floats, Floats, float]:
        """Each reading's gradient (sample, channel), and one reading's Fisher information.

        Last comes how unlike the library the light is: the mean squared log ratio of their variances.
        """
        from scipy.special import logsumexp, softmax

        count, gains = len(self._rows), np.exp(log_gains[:, None] + log_gains)
        moments = self._moments * gains
        power, directions = self._modes(moments)
        amounts, variances = self._readings @ directions, power[:, None] + _NOISE[:, None]
        distances = 1 / variances @ amounts.mT**2 / count
        # (part, noise, sample)
        densities = -(count * np.log(distances) + np.log(variances).sum(axis=2, keepdims=True)) / 2
        noise = np.argmax(logsumexp(densities, axis=0) @ self.weights)
        shares, variance, distance = (
            softmax(densities[:, noise], axis=0),
            variances[:, [noise]],
            distances[:, noise, :, None],
        )
        back = directions.mT @ self._rows
        precision, duals = (back.mT / variance) @ back, amounts / variance @ back / np.sqrt(distance)
        passed = precision @ moments
        scores = duals * (duals @ moments) - passed.diagonal(0, 1, 2)[:, None]
        information = precision * (moments @ passed) + passed * passed.mT

        found = np.einsum("ps,s,psr->pr", shares, self.weights, amounts**2 / variance / distance) + 1e-12
        counts = shares @ self.weights + 1e-12
        signal = counts[:, None] * power / variance[:, 0]
        unlike = np.average(np.log(found / counts[:, None]) ** 2, weights=signal)
        return (
            np.einsum("ps,psc->sc", shares, scores),
            np.tensordot(np.average(shares, 1, self.weights), information, 1),
            unlike,
        )


def _disagreement(scores: Floats, information: Floats, readings: Floats, weights: Floats) -> float:
    """How many times more than by chance the kinds of light differ in the gains that they ask for."""
    leading = np.linalg.svd(readings - readings.mean(axis=0), full_matrices=False)[0][:, 0]
    kinds = np.array_split(np.argsort(leading), min(_KINDS, len(readings)))
    centred, inverse = scores - np.average(scores, 0, weights), np.linalg.pinv(information, hermitian=True)
    sums = np.array([weights[kind] @ centred[kind] / np.sqrt(weights[kind].sum()) for kind in kinds])
    return max(float(np.sum(sums @ inverse * sums)) / (max(len(kinds) - 1, 1) * scores.shape[1]), 1.0)


def _posterior(information: Floats, weighted_mean: Floats) -> tuple[Floats, float, float]:
    """The mean and typical standard deviation under the likeliest size of gain errors, and its evidence.

    weighted_mean: the information times the gains that the readings alone would give.
    """
    # A gain that all channels share cannot be seen.
    centring = np.eye(len(weighted_mean)) - 1 / len(weighted_mean)
    certainty, directions = np.linalg.eigh(centring @ information @ centring)
    certainty, directions = certainty[1:].clip(0), directions[:, 1:]
    amounts, variances = weighted_mean @ directions, 1 / (certainty + 1 / _GAIN_VARIANCES[:, None])
    evidence = variances @ amounts**2 + np.log(variances / _GAIN_VARIANCES[:, None]).sum(axis=1)
    best = variances[evidence.argmax()]
    # The least certain patterns look like changes of the spectrum, and no reading shows them as noise.
    return directions @ (best * amounts), float(np.sqrt(np.median(best))), float(evidence.max())
