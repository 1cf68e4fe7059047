"""What `auto` does with a reading: drop faulty channels, take out drift, ask the experts and blend them."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.methods.contract import NOISE_FLOOR, Batch, State
from prismless.methods.families.auto.blender import Blender
from prismless.methods.families.auto.drift import Drift
from prismless.methods.families.auto.faults import FaultFinder
from prismless.methods.families.auto.panel import Panel
from prismless.methods.families.gp.prediction import Prediction
from prismless.methods.sensing import Sensing

_FAULT_PATTERNS_KEPT = 8


class Predictor:
    """panel_on: the experts for a sensing. slopes: those of the drifts, which format 1 lacks."""

    def __init__(
        self, panel_on: Callable[[Sensing], Panel], blend: Blender, slopes: State, sensing: Sensing
    ) -> None:
        self.panel, self._blend = panel_on(sensing), blend
        self._find_faults = FaultFinder(sensing, self.panel.gp.process)

        @lru_cache(_FAULT_PATTERNS_KEPT)
        def without(faulty: tuple[bool, ...]) -> tuple[Floats, Panel, Drift | None]:
            rows = sensing.ignoring(np.array(faulty)) if any(faulty) else np.eye(len(sensing.matrix))
            panel = panel_on(sensing.restricted(rows)) if any(faulty) else self.panel
            return rows, panel, Drift(slopes, panel.gp.sensing, panel.gp.process) if slopes else None

        self._without = without

    def __call__(self, batch: Batch) -> Prediction:
        faulty = self._find_faults(batch)
        if faulty.any():
            patterns, members = np.unique(faulty, axis=0, return_inverse=True)
            parts = [self._ignoring(tuple(each), batch[members == at]) for at, each in enumerate(patterns)]
            found = Prediction.joined(parts, np.argsort(np.argsort(members, kind="stable")))
        else:
            found = self._ignoring(tuple(faulty[0]), batch)
        extras = found.extras | {"faulty_channels": faulty.sum(axis=1)}
        return replace(found, misfit=found.misfit | faulty.any(axis=1), extras=extras)

    def _ignoring(self, faulty: tuple[bool, ...], batch: Batch) -> Prediction:
        rows, panel, drift = self._without(faulty)
        readings = batch.readings @ rows.T
        size = np.maximum(rms(readings), 1e-9)
        batch = replace(
            batch,
            readings=readings / size[:, None],
            noise=np.clip(batch.noise / size, NOISE_FLOOR, 1),
            size=None if batch.size is None else batch.size * size,
        )
        corrected = batch if drift is None else replace(batch, readings=drift.removed(batch))
        return likelier(panel, self._blend, batch, corrected).scaled(size)


def blended(panel: Panel, blend: Blender, batch: Batch, real: Batch | None = None) -> Prediction:
    return panel.gp.checked(blend(panel(batch, real, blend.triage)), batch)


def likelier(panel: Panel, blend: Blender, given: Batch, corrected: Batch) -> Prediction:
    """The prediction from `corrected`, but for readings that the experts explain better as given.

    Drift is sought under a broad prior, to which a few sharp lines on a sound device can look like a shift.
    """
    found = blended(panel, blend, corrected, given)
    moved = np.flatnonzero((corrected.readings != given.readings).any(axis=1))
    if not len(moved):
        return found
    other, order = blended(panel, blend, given[moved]), np.arange(len(given))
    better = np.flatnonzero(other.evidence > found.evidence[moved])
    order[moved[better]] = len(given) + better
    return Prediction.joined([found, other], order)
