"""Finding the channels of a reading that are dead or stuck, from what the other channels predict."""

from itertools import compress

import numpy as np

from prismless.arrays.types import Flags, Floats
from prismless.methods.contract import Batch
from prismless.methods.families.gp.local import LocalProcess
from prismless.methods.sensing import Sensing

# Log odds against a channel that reads anything at all, and against one that reads only noise.
_ODDS_WILD = 9.0
_ODDS_DEAD = 6.0
# Faults hide each other, so the search goes on while it is within this much of paying off.
_SLACK = 8.0
# More noise on every channel is the rival explanation.
_RIVAL_NOISE = np.array([1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3])


class FaultFinder:
    def __init__(self, sensing: Sensing, process: LocalProcess) -> None:
        self._power, self._directions = process.power, process.directions
        self._matrix = sensing.matrix
        self._channels = process.directions.T @ sensing.projection
        rows, channels = sensing.projection.shape
        self._most = rows // 5
        # With an unknown offset, or masked channels, no channel's own reading can be told.
        self._to_channels = np.linalg.inv(sensing.projection).T if rows == channels else None

    def __call__(self, batch: Batch) -> Flags:
        """(sample, channel): True where a channel should be ignored."""
        readings, noise = batch.readings @ self._directions, batch.noise[:, None]
        # The log density of each channel's reading if the channel is faulty, prior odds included.
        if_faulty = np.full((len(batch), self._channels.shape[1]), -_ODDS_WILD)
        if self._to_channels is not None:
            silence = -0.5 * (batch.readings @ self._to_channels / noise) ** 2 - np.log(noise)
            if_faulty = np.maximum(if_faulty, silence - _ODDS_DEAD)
        precision = 1 / (self._power + noise**2)
        first = _profit(
            (readings * precision) @ self._channels,
            precision @ self._channels**2,
            np.sum(readings**2 * precision, axis=1, keepdims=True),
            readings.shape[1],
        )
        faulty = np.zeros(if_faulty.shape, dtype=bool)
        for sample in np.flatnonzero((first + if_faulty).max(axis=1) > -_SLACK / 2):
            levels = [noise[sample, 0], *_RIVAL_NOISE[noise[sample] < _RIVAL_NOISE]]
            (_, dropped), level = max(
                (self._search(readings[sample], level, if_faulty[sample]), level) for level in levels
            )
            # On a Fourier spectrometer one fringe lifts one channel, so being odd does not make it wrong.
            wild = if_faulty[sample, dropped] <= -_ODDS_WILD
            if wild.any() and self._possible(batch.readings[sample], level):
                dropped = list(compress(dropped, ~wild))
            faulty[sample, dropped] = True
        return faulty

    def _possible(self, reading: Floats, noise: float) -> bool:
        """Whether some non-negative spectrum gives the reading, within its noise."""
        from scipy.optimize import nnls

        return (
            nnls(self._matrix, reading, maxiter=30 * self._matrix.shape[1])[1]
            < 1.5 * noise * len(reading) ** 0.5
        )

    def _search(self, reading: Floats, noise: float, if_faulty: Floats) -> tuple[float, list[int]]:
        """Drop the most surprising channel again and again: the best log density met, and its channels."""
        root = 1 / np.sqrt(self._power + noise**2)
        reading, channels = reading * root, self._channels * root[:, None]
        dropped: list[int] = []
        totals = [np.log(root).sum() - 0.5 * len(reading) * np.log(reading @ reading)]
        negligible = 1e-12 * np.sum(channels**2, axis=0)
        while len(dropped) < self._most and totals[-1] > max(totals) - _SLACK:
            certainty = np.sum(channels**2, axis=0)
            profit = _profit(reading @ channels, certainty, reading @ reading, len(reading) - len(dropped))
            profit = np.where(certainty > negligible, profit + if_faulty, -np.inf)
            worst = int(profit.argmax())
            unit = channels[:, worst] / np.sqrt(certainty[worst] + 1e-300)
            reading, channels = reading - unit * (unit @ reading), channels - np.outer(unit, unit @ channels)
            dropped.append(worst)
            totals.append(totals[-1] + profit[worst])
        return max(totals), dropped[: int(np.argmax(totals))]


def _profit(pull: Floats, certainty: Floats, total: Floats, rows: int) -> Floats:
    """Minus the log density of each channel given the others: Student's t, as the prior's size is free."""
    certainty = certainty + 1e-200
    rest = np.maximum(total - pull**2 / certainty, 1e-12 * total + 1e-100)
    return 0.5 * (rows * np.log((total + 1e-100) / rest) + np.log(rest / rows / certainty))
