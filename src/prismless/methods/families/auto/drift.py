"""Drift that one reading reveals, such as a change of the mirror gap, found and taken out of the reading."""

from dataclasses import replace

import numpy as np

from prismless.arrays.rows import dots
from prismless.arrays.types import Floats
from prismless.instruments.devices.physical import device_of
from prismless.methods.contract import Batch, State, Training
from prismless.methods.families.gp.local import LocalProcess
from prismless.methods.sensing import Sensing

# In log evidence: what makes a drift worth a closer look, and what it must gain to be taken out.
_FAINT_SIGN = 0.0
_LEAST_GAIN = 3.0
# A drift's prior standard deviation, in units of the device's typical change.
_SPREAD = 1.5
# The drift is estimated again under the prior after this many steps of adaptation.
_STEPS = (0, 4)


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
        amounts, gains = _likeliest(batch.readings @ process.directions, effects, effects / variance[:, None])
        # Drift that is taken for noise hides itself, so a faint sign of it is followed up.
        suspects = np.flatnonzero(gains.max(axis=1) > _FAINT_SIGN)
        if not len(suspects):
            return readings
        batch, effects, amounts, gains = (
            batch[suspects],
            effects[suspects],
            amounts[suspects],
            gains[suspects],
        )
        samples, turned, lead = (
            np.arange(len(batch)),
            batch.readings @ process.directions,
            slice(process.rows),
        )

        def corrected() -> Batch:
            shifts = (amounts[..., None] * effects)[samples, gains.argmax(axis=1)]
            return replace(batch, readings=batch.readings - shifts @ process.directions.T)

        for steps in _STEPS:
            model = process.adapt(trial := corrected(), steps)
            effects = self._effects(batch, process.first_guess(trial.readings, model.noise))
            variance = model.rest_size[:, None] * process.power + model.start.noise[:, None] ** 2
            weighted = effects / variance[:, None]
            weighted[..., lead] = effects[..., lead] @ model.precision
            amounts, gains = _likeliest(turned, effects, weighted)
        best = corrected()
        # The adapted prior has bent towards the drift that was assumed, so the starting prior judges it.
        cost = 0.5 * (amounts[samples, gains.argmax(axis=1)] / _SPREAD) ** 2
        found = process.start(best).evidence - sound.evidence[suspects] - cost > _LEAST_GAIN
        readings[suspects[found]] = best.readings[found]
        return readings

    def _effects(self, batch: Batch, spectra: Floats) -> Floats:
        """(sample, parameter, row): what a typical drift adds to each reading."""
        size = np.full(len(batch), np.inf) if batch.size is None else batch.size
        return (spectra @ self._response.mT).swapaxes(0, 1) + self._background / size[:, None, None]


def _likeliest(readings: Floats, effects: Floats, weighted: Floats) -> tuple[Floats, Floats]:
    """(sample, parameter): each drift's posterior mean, were it the only one, and its log Bayes factor."""
    pull, certainty = dots(weighted, readings[:, None]), dots(weighted, effects) + _SPREAD**-2
    return pull / certainty, 0.5 * (pull**2 / certainty - np.log(certainty * _SPREAD**2))
