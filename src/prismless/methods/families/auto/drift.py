"""Drift that one reading reveals, such as a change of the mirror gap, found and taken out of the reading."""

from dataclasses import replace

import numpy as np

from prismless.arrays.rows import dots
from prismless.arrays.types import Floats
from prismless.instruments.devices.physical import device_of
from prismless.methods.contract import Batch, State, Training
from prismless.methods.families.gp.local import LocalProcess
from prismless.methods.sensing import Sensing

# In log evidence: what a first estimate must gain to be refined, and the refined one to be taken out.
_PROMISING_GAIN = 1.0
_LEAST_GAIN = 3.0
# A drift's prior standard deviation, in units of the device's typical change.
_SPREAD = 1.5
# The estimate is refined under a prior that has adapted by this many steps. More gain nothing.
_STEPS = 3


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
    def __init__(self, slopes: State, sensing: Sensing, process: LocalProcess) -> None:
        self._process, turn = process, process.directions.T @ sensing.projection
        self._response = turn @ slopes["response"] / sensing.gain
        self._background = slopes["background"] @ turn.T

    def removed(self, batch: Batch) -> Floats:
        """The readings as they would be without their likeliest drift, if that beats having none."""
        process, readings = self._process, batch.readings.copy()
        sound = process.start(batch)
        variance = sound.size[:, None] * process.power + sound.noise[:, None] ** 2
        effects = self._effects(batch, process.first_guess(readings, sound.noise))
        trial, gain, cost = self._likeliest(batch, effects, effects / variance[:, None])
        # Drift that is taken for noise hides itself, so a faint sign of it is followed up.
        if len(rows := np.flatnonzero(gain > 0)):
            trial = trial[rows]
            promising = process.start(trial).evidence - sound.evidence[rows] - cost[rows] > _PROMISING_GAIN
            rows, trial = rows[promising], trial[promising]
        if not len(rows):
            return readings
        model = process.adapt(trial, process.start(trial), _STEPS)
        effects = self._effects(trial, process.first_guess(trial.readings, model.noise))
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
        pull = dots(weighted, (batch.readings @ directions)[:, None])
        certainty = dots(weighted, effects) + _SPREAD**-2
        gains = 0.5 * (pull**2 / certainty - np.log(certainty * _SPREAD**2))
        best = np.arange(len(batch)), gains.argmax(axis=1)
        amount = (pull / certainty)[best]
        corrected = replace(batch, readings=batch.readings - amount[:, None] * effects[best] @ directions.T)
        return corrected, gains[best], 0.5 * (amount / _SPREAD) ** 2

    def _effects(self, batch: Batch, spectra: Floats) -> Floats:
        """(sample, parameter, row): what a typical drift adds to each reading."""
        size = np.full(len(batch), np.inf) if batch.size is None else batch.size
        return (spectra @ self._response.mT).swapaxes(0, 1) + self._background / size[:, None, None]
