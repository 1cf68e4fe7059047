"""Finding the channels of a reading that are dead or stuck, from what the other channels predict."""

import numpy as np

from prismless.arrays.types import Flags, Floats
from prismless.methods.contract import Batch
from prismless.methods.families.gp.adaptation import Process
from prismless.methods.families.gp.noise import NonNegativeFit
from prismless.methods.noise_evidence import SENSOR_NOISE
from prismless.methods.sensing import Sensing

# The log odds against a channel that reads anything at all, and against one that reads only noise.
_ODDS_WILD = -9.0
_ODDS_DEAD = -6.0
# Faults hide each other, so the search goes on while it is within this much of paying off.
_SLACK = 8.0
# More noise on every channel is the other explanation.
_HIGHER_NOISE = np.array([1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3])
# Each channel that is dropped must spoil the closest non-negative fit by this many standard deviations.
_SIGMAS = 5.0
# A conflict of this share of a typical channel is beyond any calibration's error.
_GROSS = 0.6
# A channel that reads less than this share of what the others predict is dead.
_DARK = 0.1


class FaultFinder:
    def __init__(self, sensing: Sensing, process: Process) -> None:
        self._process, self._sensing = process, sensing
        self._channels = process.directions.T @ sensing.projection
        rows, channels = sensing.projection.shape
        self._most = rows // 5
        # With an unknown offset, or masked channels, no channel's own reading can be told.
        self._to_channels = np.linalg.inv(sensing.projection).T if rows == channels else None

    def __call__(self, batch: Batch) -> Flags:
        """(sample, channel): True where a channel should be ignored."""
        readings, unknown = batch.readings @ self._process.directions, np.isinf(batch.noise_spread)
        noise = np.minimum(batch.noise, SENSOR_NOISE) if unknown else batch.noise
        precision = 1 / (self._process.power + noise[:, None] ** 2)
        first = _surprise(
            (readings * precision) @ self._channels,
            precision @ self._channels**2,
            np.sum(readings**2 * precision, axis=1, keepdims=True),
            readings.shape[1],
        )
        # The log density of each channel's reading if the channel is faulty, prior odds included.
        if_faulty = np.full(first.shape, _ODDS_WILD)
        if self._to_channels is not None:
            silence = -0.5 * (batch.readings @ self._to_channels / noise[:, None]) ** 2 - np.log(
                noise[:, None]
            )
            if_faulty = np.maximum(if_faulty, silence + _ODDS_DEAD)
        faulty = np.zeros(first.shape, dtype=bool)
        for sample in np.flatnonzero((first + if_faulty).max(axis=1) > -_SLACK / 2):
            levels = [noise[sample], *_HIGHER_NOISE[noise[sample] < _HIGHER_NOISE]]
            (_, dropped), level = max(
                (self._search(readings[sample], level, if_faulty[sample]), level) for level in levels
            )
            if dropped and self._impossible(batch[[sample]], dropped, level):
                faulty[sample, dropped] = True
        return faulty

    def _impossible(self, batch: Batch, dropped: list[int], noise: float) -> bool:
        """Whether no non-negative spectrum explains these channels together with the others.

        Being unlikely is not enough: a narrow line lights one band-pass channel, and a fringe one delay.
        """
        if self._process.fit is None:
            return True
        sensing = self._sensing
        rows = sensing.ignoring(np.isin(range(self._channels.shape[1]), dropped))
        whole = self._process.fit(batch.readings)[0][0]
        rest, freedom, spectrum = (
            each[0] for each in NonNegativeFit(rows @ sensing.matrix)(batch.readings @ rows.T)
        )
        if whole - rest < len(dropped) * _SIGMAS**2 * max(noise**2, rest / max(freedom, 1)):
            return False
        if np.isfinite(batch.noise_spread) or whole - rest > _GROSS**2:
            return True
        # With no level stated, a smaller conflict may be mere miscalibration, unless the channel is dark.
        expected = sensing.instrument.response[dropped] @ spectrum / sensing.gain
        residuals = np.linalg.lstsq(
            sensing.projection[:, dropped], batch.readings[0] - sensing.matrix @ spectrum
        )[0]
        return bool(np.any(np.abs(expected + residuals) < _DARK * expected))

    def _search(self, reading: Floats, noise: float, if_faulty: Floats) -> tuple[float, list[int]]:
        """Drop the most surprising channel again and again: the best log density met, and its channels."""
        root = 1 / np.sqrt(self._process.power + noise**2)
        reading, channels = reading * root, self._channels * root[:, None]
        dropped: list[int] = []
        totals = [np.log(root).sum() - 0.5 * len(reading) * np.log(reading @ reading)]
        negligible = 1e-12 * np.sum(channels**2, axis=0)
        while len(dropped) < self._most and totals[-1] > max(totals) - _SLACK:
            information = np.sum(channels**2, axis=0)
            gains = _surprise(reading @ channels, information, reading @ reading, len(reading) - len(dropped))
            gains = np.where(information > negligible, gains + if_faulty, -np.inf)
            worst = int(gains.argmax())
            unit = channels[:, worst] / np.sqrt(information[worst] + 1e-300)
            reading, channels = reading - unit * (unit @ reading), channels - np.outer(unit, unit @ channels)
            dropped.append(worst)
            totals.append(totals[-1] + gains[worst])
        return max(totals), dropped[: int(np.argmax(totals))]


def _surprise(dual: Floats, information: Floats, total: Floats, rows: int) -> Floats:
    """Minus the log density of each channel given the others: Student's t, as the prior's size is free."""
    information = information + 1e-200
    rest = np.maximum(total - dual**2 / information, 1e-12 * total + 1e-100)
    return 0.5 * (rows * np.log((total + 1e-100) / rest) + np.log(rest / rows / information))
