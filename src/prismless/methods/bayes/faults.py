"""Finding the channels of a reading that are dead or stuck, from what the other channels predict."""

import numpy as np

from prismless.arrays.types import Flags, Floats
from prismless.methods.bayes.local import LocalProcess
from prismless.methods.contract import Batch
from prismless.methods.sensing import Sensing

# Log odds against a channel that reads anything at all, and against one that reads only noise.
_ODDS_WILD = 11.0
_ODDS_DEAD = 5.0
# Faults hide each other, so the search goes on while it is within this much of paying off.
_SLACK = 6.0


class FaultFinder:
    def __init__(self, sensing: Sensing, process: LocalProcess) -> None:
        self._power, self._directions = process.power, process.directions
        self._channels = process.directions.T @ sensing.projection
        rows, channels = sensing.projection.shape
        self._most = rows // 5
        # With an unknown offset, or masked channels, no channel's own reading can be told.
        self._to_channels = np.linalg.inv(sensing.projection).T if rows == channels else None

    def __call__(self, batch: Batch) -> Flags:
        """(sample, channel): True where a channel should be ignored."""
        readings = batch.readings @ self._directions
        noise = batch.noise[:, None]
        size = np.ones_like(noise)
        for _ in range(4):
            size *= np.mean(readings**2 / (size * self._power + noise**2), axis=1, keepdims=True)
        precision = 1 / (np.maximum(size, 1e-2) * self._power + noise**2)
        certainty = precision @ self._channels**2 + 1e-300
        cost = np.full(certainty.shape, _ODDS_WILD)
        if self._to_channels is not None:
            silence = 0.5 * (batch.readings @ self._to_channels / noise) ** 2 + 0.5 * np.log(
                certainty * noise**2
            )
            cost = np.minimum(cost, _ODDS_DEAD + silence)
        surprise = ((readings * precision) @ self._channels) ** 2 / certainty
        first = (
            _gain(surprise, np.sum(readings**2 * precision, axis=1, keepdims=True), readings.shape[1]) - cost
        )
        faulty = np.zeros(cost.shape, dtype=bool)
        for sample in np.flatnonzero(first.max(axis=1) > -_SLACK):
            root = np.sqrt(precision[sample])
            faulty[
                sample, self._search(readings[sample] * root, self._channels * root[:, None], cost[sample])
            ] = True
        return faulty

    def _search(self, reading: Floats, channels: Floats, cost: Floats) -> list[int]:
        """Drop the most surprising channel again and again, and keep the best of those sets."""
        dropped: list[int] = []
        totals = [0.0]
        negligible = 1e-12 * np.sum(channels**2, axis=0)
        while len(dropped) < self._most and totals[-1] > max(totals) - 2 * _SLACK:
            certainty = np.sum(channels**2, axis=0)
            surprise = (reading @ channels) ** 2 / (certainty + 1e-300)
            profit = _gain(surprise, reading @ reading, len(reading) - len(dropped)) - cost
            profit[certainty <= negligible] = -np.inf
            worst = int(profit.argmax())
            unit = channels[:, worst] / np.sqrt(certainty[worst] + 1e-300)
            reading, channels = reading - unit * (unit @ reading), channels - np.outer(unit, unit @ channels)
            dropped.append(worst)
            totals.append(totals[-1] + profit[worst])
        return dropped[: int(np.argmax(totals))]


def _gain(surprise: Floats, total: Floats, rows: int) -> Floats:
    """The rise in log likelihood from freeing one channel, when the prior's size is unknown."""
    return -0.5 * rows * np.log(np.maximum(1 - surprise / (total + 1e-300), 1e-12))
