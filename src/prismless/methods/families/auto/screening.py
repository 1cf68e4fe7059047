"""The step before the experts: faulty channels are ignored, and drift is taken out."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.methods.contract import NOISE_FLOOR, Batch, State
from prismless.methods.families.auto.drift import Drift
from prismless.methods.families.auto.faults import FaultFinder
from prismless.methods.families.auto.panel import Panel
from prismless.methods.families.gp.prediction import Prediction
from prismless.methods.sensing import Sensing

Blend = Callable[[Panel, Batch, Batch], Prediction]
"""The panel's blended answer for screened readings, given also the readings as measured."""


class Screened:
    """`blend` for readings that are screened first.

    panel_on: prepares the experts for a sensing. slopes: what `drift.learn_slopes` returned.
    """

    def __init__(
        self, blend: Blend, panel_on: Callable[[Sensing], Panel], slopes: State, sensing: Sensing
    ) -> None:
        self.panel, self._blend = panel_on(sensing), blend
        self._find_faults = FaultFinder(sensing, self.panel.gp.process)

        @lru_cache(8)
        def without(faulty: tuple[bool, ...]) -> tuple[Floats, Panel, Drift]:
            rows = sensing.ignoring(np.array(faulty)) if any(faulty) else np.eye(len(sensing.matrix))
            panel = panel_on(sensing.restricted(rows)) if any(faulty) else self.panel
            return rows, panel, Drift(slopes, panel.gp.sensing, panel.gp.process)

        self._without = without

    def __call__(self, batch: Batch) -> Prediction:
        faulty = self._find_faults(batch)
        if faulty.any():
            patterns, members = np.unique(faulty, axis=0, return_inverse=True)
            parts = [self._ignoring(tuple(each), batch[members == at]) for at, each in enumerate(patterns)]
            found = Prediction.joined(parts)[np.argsort(np.argsort(members, kind="stable"))]
        else:
            found = self._ignoring(tuple(faulty[0]), batch)
        extras = found.extras | {"faulty_channels": faulty.sum(axis=1)}
        return replace(found, misfit=found.misfit | faulty.any(axis=1), extras=extras)

    def _ignoring(self, faulty: tuple[bool, ...], batch: Batch) -> Prediction:
        """The prediction from the other channels, whose readings are brought to a size of 1 again."""
        rows, panel, drift = self._without(faulty)
        readings = batch.readings @ rows.T
        size = np.maximum(rms(readings), 1e-9)
        batch = replace(
            batch,
            readings=readings / size[:, None],
            noise=np.clip(batch.noise / size, NOISE_FLOOR, 1),
            size=None if batch.size is None else batch.size * size,
        )
        return self._blend(panel, replace(batch, readings=drift.removed(batch)), batch).scaled(size)
