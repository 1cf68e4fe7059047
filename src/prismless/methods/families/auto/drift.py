"""Drift that one reading reveals, such as a change of the mirror gap, found and taken out of the reading.

A drift of d typical changes adds `d e` to a reading y, where e follows from the device's slopes and a first
guess of the spectrum. If d is normal with a standard deviation of s, and C is the reading's covariance under
the prior of `gp`, then d is likeliest at `e' C⁻¹ y / (e' C⁻¹ e + 1 / s²)`.
"""

from dataclasses import replace

import numpy as np

from prismless.arrays.rows import dots
from prismless.arrays.types import Floats
from prismless.instruments.devices.physical import device_of
from prismless.methods.contract import Batch, State, Training
from prismless.methods.families.gp.adaptation import Process
from prismless.methods.sensing import Sensing

# The log evidence that taking a drift out must gain. At 3, sharp features of a sound reading pass for drift.
_LEAST_GAIN = 5.0
# A drift's prior standard deviation s, in units of the device's typical change.
_SPREAD = 1.5


def learn_slopes(training: Training) -> State:
    """What a typical change of each drifting parameter does to the response and to the background."""
    device = device_of(training.sensing.instrument)
    slopes = np.concatenate(
        [
            parameter.typical * device.slopes(name)
            for name, parameter in device.parameters.items()
            if parameter.drifts and not parameter.per_channel
        ]
    )
    return {"response": slopes[..., :-1], "background": slopes[..., -1] / training.reading_scale}


class Drift:
    def __init__(self, slopes: State, sensing: Sensing, process: Process) -> None:
        self._process, turn = process, process.directions.T @ sensing.projection
        self._response = turn @ slopes["response"] / sensing.gain
        self._background = slopes["background"] @ turn.T

    def removed(self, batch: Batch) -> Floats:
        """The readings as they would be without their likeliest drift, if that clearly beats having none."""
        process, readings = self._process, batch.readings.copy()
        sound = process.start(batch)
        effects = self._effects(batch, process.first_guess(readings, sound.noise))
        variance = sound.size[:, None] * process.power + sound.noise[:, None] ** 2
        trial, gain, cost = self._likeliest(batch, effects, effects / variance[:, None])
        if len(rows := np.flatnonzero(gain > 0)):
            promising = process.start(trial[rows]).evidence - sound.evidence[rows] - cost[rows] > 1
            rows = rows[promising]
        if not len(rows):
            return readings
        # Drift that is taken for noise hides itself, so it is estimated again once most of it is out, and
        # under a prior that has adapted by a few steps.
        model = process.adapt(trial[rows], steps=3)
        effects = self._effects(trial[rows], process.first_guess(trial.readings[rows], model.noise))
        variance = model.rest_size[:, None] * process.power + model.start.noise[:, None] ** 2
        weighted = effects / variance[:, None]
        weighted[..., : process.rows] = effects[..., : process.rows] @ model.precision
        trial, _, cost = self._likeliest(batch[rows], effects, weighted)
        # The adapted prior has bent towards the drift that was assumed, so the starting prior judges it.
        found = process.start(trial).evidence - sound.evidence[rows] - cost > _LEAST_GAIN
        readings[rows[found]] = trial.readings[found]
        return readings

    def _likeliest(self, batch: Batch, effects: Floats, weighted: Floats) -> tuple[Batch, Floats, Floats]:
        """The readings less the one drift that explains most, its log Bayes factor and its log prior cost.

        weighted: the effects times the readings' precision.
        """
        directions = self._process.directions
        overlap = dots(weighted, (batch.readings @ directions)[:, None])
        precision = dots(weighted, effects) + _SPREAD**-2
        gains = 0.5 * (overlap**2 / precision - np.log(precision * _SPREAD**2))
        best = np.arange(len(batch)), gains.argmax(axis=1)
        amount = (overlap / precision)[best]
        corrected = batch.readings - amount[:, None] * effects[best] @ directions.T
        return replace(batch, readings=corrected), gains[best], 0.5 * (amount / _SPREAD) ** 2

    def _effects(self, batch: Batch, spectra: Floats) -> Floats:
        """(sample, parameter, row): what a typical drift adds to each reading."""
        size = np.full(len(batch), np.inf) if batch.size is None else batch.size
        return (spectra @ self._response.mT).swapaxes(0, 1) + self._background / size[:, None, None]
