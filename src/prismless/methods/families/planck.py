"""A Planck curve of fitted temperature and size: what a thermal camera knows without resolving a spectrum."""

import numpy as np

from prismless.arrays.rows import dots
from prismless.instruments.instrument import Instrument
from prismless.methods.atoms import black_bodies, not_thermal, unit_columns
from prismless.methods.contract import Batch, Estimate, Extra, Method, Preset, Solver, State
from prismless.methods.sensing import Sensing

# Even in 1 / T, on which the curve's shape depends smoothly.
_INVERSE_KELVIN = np.linspace(1 / 100, 1 / 6000, 2000)
_TINY = np.finfo(float).tiny


class Planck(Method):
    """The size is free, so the temperature comes from the curve's shape alone."""

    def unsuitable(self, instrument: Instrument) -> str | None:
        return not_thermal(instrument.axis)

    def solver(self, state: State, sensing: Sensing) -> Solver:
        axis = sensing.instrument.axis
        templates = unit_columns(sensing.matrix @ black_bodies(axis, 1 / _INVERSE_KELVIN))

        def solve(batch: Batch) -> Estimate:
            match = batch.readings @ templates
            best = np.clip(match.argmax(axis=1), 1, len(_INVERSE_KELVIN) - 2)
            before, at, after = (match[np.arange(len(batch)), best + step] for step in (-1, 0, 1))
            # The vertex of the parabola through the best match and its neighbours refines the temperature.
            vertex = np.clip((after - before) / np.maximum(2 * (2 * at - before - after), 1e-12), -1, 1)
            kelvin = 1 / np.interp(best + vertex, np.arange(len(_INVERSE_KELVIN)), _INVERSE_KELVIN)
            curves = black_bodies(axis, kelvin).T
            readings = curves @ sensing.matrix.T
            size = np.maximum(dots(readings, batch.readings), 0) / (dots(readings, readings) + _TINY)
            return Estimate(size[:, None] * curves, extras={"temperature": Extra(kelvin, units="K")})

        return solve


PRESETS = {"planck": Preset(Planck, "A Planck curve of fitted temperature and size; thermal infrared only")}
