"""Channel gains from readings of unknown light, by maximising their marginal likelihood under a library.

Spectra like the library's give readings close to a subspace, and wrong gains push them out of it.
"""

from typing import Any

import numpy as np

from prismless.arrays.groups import group_numbers, labels_of
from prismless.arrays.resample import spectra_on
from prismless.arrays.rows import evenly, rms, second_moment, unit_rows
from prismless.arrays.types import Floats, finite_array
from prismless.errors import InputError
from prismless.instruments.calibration.record import Record
from prismless.instruments.devices.physical import device_of
from prismless.instruments.instrument import Instrument, check_is_instrument
from prismless.instruments.readings import channels_last
from prismless.instruments.whitening import whitening

_MOST_READINGS, _MOST_EXAMPLES = 2000, 5000
_NOISE = 10 ** np.arange(-10, -0.9, 0.1)
_GAIN_VARIANCES = 10 ** np.arange(-7, -0.9, 0.1)
_STEPS = 10
# Gains are the same for all light, so the readings are split into this many kinds, which have to agree.
_KINDS = 4
# Light that is unlike the library biases the gains however many readings there are. With this weight,
# a library of lines no longer moves the gains of a device that saw smooth light.
_BIAS = 0.2
# -2 log likelihood that the gains must win.
_EVIDENCE = 10.0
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
    likelihood = _Likelihood(rows, second_moment(expected[sizes > 0] / sizes[sizes > 0, None]), readings)

    gains: Floats = np.zeros(instrument.channels)
    for _ in range(_STEPS):
        scores, information, unlike = likelihood.slopes(gains)
        # The library is a sample too, and readings that it does not describe disagree among themselves.
        inflation = _disagreement(scores, information, readings, likelihood.weights)
        inflation += likelihood.weights.sum() * (1 / groups + _BIAS * unlike**2)
        information = information * likelihood.weights.sum() / inflation
        gains, std, evidence = _posterior(
            information, likelihood.weights @ scores / inflation + information @ gains
        )
    if evidence < _EVIDENCE:
        return Record(groups=0, undetermined=_UNDETERMINED).stamped(instrument, instrument)
    result = device_of(instrument).at({"gain": np.expm1(gains)[:, None]})
    record = Record(moved={"gain": float(rms(gains))}, groups=0, undetermined=_UNDETERMINED)
    return record.stamped(result.replace(uncertainty=instrument.uncertainty | {"gain": std}), instrument)


class _Likelihood:
    """Whitened readings are Gaussian, each at a scale of its own, with the library's moment plus noise."""

    def __init__(self, rows: Floats, moment: Floats, readings: Floats) -> None:
        from scipy.spatial.distance import cdist

        self._rows, self._moment, self._readings = rows, moment, readings
        # Readings of the same light count as one.
        apart = cdist(readings, readings) / np.sqrt(len(rows))
        self.weights = 1 / np.sum(apart < 0.03, axis=1)

    def slopes(self, log_gains: Floats) -> tuple[Floats, Floats, float]:
        """Each reading's gradient (sample, channel), and one reading's Fisher information.

        Last comes how unlike the library the light is: the mean squared log ratio of their variances.
        """
        rows, moment = self._rows, self._moment * np.exp(log_gains[:, None] + log_gains)
        power, directions = np.linalg.eigh(rows @ moment @ rows.T)
        amounts, variances = self._readings @ directions, power.clip(0) + _NOISE[:, None]
        distances = 1 / variances @ amounts.T**2 / len(rows)
        costs = len(rows) * np.average(np.log(distances), 1, self.weights) + np.log(variances).sum(axis=1)
        variance, distance, back = variances[costs.argmin()], distances[costs.argmin()], directions.T @ rows
        precision, pulls = (back.T / variance) @ back, amounts / variance @ back / np.sqrt(distance)[:, None]
        passed = precision @ moment
        found = np.average(amounts**2 / distance[:, None], 0, self.weights) / variance
        unlike = np.average(np.log(found + 1e-12) ** 2, weights=power.clip(0) / variance)
        return (
            pulls * (pulls @ moment) - passed.diagonal(),
            precision * (moment @ passed) + passed * passed.T,
            unlike,
        )


def _disagreement(scores: Floats, information: Floats, readings: Floats, weights: Floats) -> float:
    """How many times more than by chance the kinds of light differ in the gains that they ask for."""
    leading = np.linalg.svd(readings - readings.mean(axis=0), full_matrices=False)[0][:, 0]
    kinds = np.array_split(np.argsort(leading), min(_KINDS, len(readings)))
    centred, inverse = scores - np.average(scores, 0, weights), np.linalg.pinv(information, hermitian=True)
    sums = np.array([weights[kind] @ centred[kind] / np.sqrt(weights[kind].sum()) for kind in kinds])
    return max(float(np.sum(sums @ inverse * sums)) / (max(len(kinds) - 1, 1) * scores.shape[1]), 1.0)


def _posterior(information: Floats, pull: Floats) -> tuple[Floats, float, float]:
    """The mean and typical standard deviation under the likeliest size of gain errors, and its evidence."""
    # A gain that all channels share cannot be seen.
    centring = np.eye(len(pull)) - 1 / len(pull)
    certainty, directions = np.linalg.eigh(centring @ information @ centring)
    certainty, directions = certainty[1:].clip(0), directions[:, 1:]
    amounts, variances = pull @ directions, 1 / (certainty + 1 / _GAIN_VARIANCES[:, None])
    evidence = variances @ amounts**2 + np.log(variances / _GAIN_VARIANCES[:, None]).sum(axis=1)
    best = variances[evidence.argmax()]
    # The least certain patterns look like changes of the spectrum, and no reading shows them as noise.
    return directions @ (best * amounts), float(np.sqrt(np.median(best))), float(evidence.max())
