"""Drift that one reading reveals, such as a change of the mirror gap, found and taken out of the reading."""

import numpy as np

from prismless.arrays.types import Floats
from prismless.instruments.devices.physical import device_of
from prismless.methods.contract import Batch, State, Training
from prismless.methods.families.gp.local import LocalProcess
from prismless.methods.sensing import Sensing

# The log odds against any one drift, so that sound readings are left alone.
_ODDS = -5.0
# A drift's prior standard deviation, in units of the device's typical change.
_SPREAD = 1.5
_ROUNDS = 3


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
        process, readings, samples = self._process, batch.readings, np.arange(len(batch))
        size = np.full(len(batch), np.inf) if batch.size is None else batch.size
        turned, start = readings @ process.directions, process.start(batch)
        sound = start.evidence
        for _ in range(_ROUNDS):
            effects = (process.first_guess(readings, start) @ self._response.mT).swapaxes(0, 1)
            effects += self._background / size[:, None, None]
            precision = 1 / (start.size[:, None] * process.power + start.noise[:, None] ** 2)
            pull = np.einsum("str,sr->st", effects, precision * turned)
            certainty = np.einsum("str,sr->st", effects**2, precision) + _SPREAD**-2
            best = np.argmax(pull**2 / certainty - np.log(certainty), axis=1)
            amount, certainty = (pull / certainty)[samples, best], certainty[samples, best]
            readings = batch.readings - (amount[:, None] * effects[samples, best]) @ process.directions.T
            start = process.start(Batch(readings, batch.noise, batch.noise_spread))
        gain = start.evidence - sound - 0.5 * ((amount / _SPREAD) ** 2 + np.log(certainty * _SPREAD**2))
        self.last = amount, best, gain
        return np.where(gain[:, None] > -_ODDS, readings, batch.readings)
