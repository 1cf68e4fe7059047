"""A fit's readings and spectrum."""

import math

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.types import Floats
from prismless.methods.families.peaks.atlas import WIDTH_STEP
from prismless.methods.families.peaks.records import (
    AREA,
    PEDESTAL,
    PER_LINE,
    POSITION,
    SHAPE,
    SHARED,
    WIDTH,
    Record,
    entry,
    kernel,
)

# A Gaussian is level from where it has fallen to 2 to the power of minus this.
_GAUSSIAN_BITS = 60.0


@kernel
def _taps(place: float, nodes: int) -> tuple[int, tuple[float, ...], tuple[float, ...]]:
    """The first of the four spline coefficients that reach `place`, their weights, and their slopes."""
    node = max(0, min(int(place), nodes - 2))
    t = place - node
    s = 1 - t
    weights = (s * s * s / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t * t * t / 6)
    return node, weights, (-s * s / 2, t * (1.5 * t - 2), s * (2 - 1.5 * s), t * t / 2)


@kernel
def _weigh(taps: tuple[float, ...], line: Floats, at: int, stride: int) -> float:
    a, b, c, d = taps
    u = np.uintp
    return (
        a * line[u(at)]
        + b * line[u(at + stride)]
        + c * line[u(at + 2 * stride)]
        + d * line[u(at + 3 * stride)]
    )


@kernel
def linearise(
    prior: Record, atlas: Floats, flat: Floats, fit: Record, reading: Floats, jacobian: Floats, line: Floats
) -> None:
    """Fill `jacobian` with the slopes of the fit's readings, and with what the fit leaves of `reading`."""
    values, rows, residual = fit.values, len(reading), jacobian[fit.size]
    shape = values[SHAPE]
    for i in range(rows):
        jacobian[PEDESTAL, i], jacobian[SHAPE, i] = flat[i], 0.0
        residual[i] = reading[i] - values[PEDESTAL] * flat[i]
    for at in range(SHARED, fit.size, PER_LINE):
        node, along, along_slope = _taps((values[at + POSITION] - prior.first) / prior.step, prior.positions)
        level, up, up_slope = _taps((values[at + WIDTH] - prior.narrowest) / WIDTH_STEP, prior.widths)
        (a, b, c, d), (da, db, dc, dd) = along, along_slope
        # Unsigned indices skip the test for a negative one, which would keep the loop from being vectorised.
        start, size = np.uintp(2 * rows * level), np.uintp(8 * rows)
        for i in range(size):
            k = start + i
            p, q, r, s = atlas[node, k], atlas[node + 1, k], atlas[node + 2, k], atlas[node + 3, k]
            line[i], line[size + i] = a * p + b * q + c * r + d * s, da * p + db * q + dc * r + dd * s
        area, stride = values[at + AREA], 2 * rows
        per_position, per_width = area / prior.step, area / WIDTH_STEP
        for i in range(rows):
            tails = _weigh(up, line, rows + i, stride)
            unit = _weigh(up, line, i, stride) + shape * tails
            moved = _weigh(up, line, 8 * rows + i, stride) + shape * _weigh(up, line, 9 * rows + i, stride)
            widened = _weigh(up_slope, line, i, stride) + shape * _weigh(up_slope, line, rows + i, stride)
            jacobian[at + AREA, i] = unit
            jacobian[at + POSITION, i] = per_position * moved
            jacobian[at + WIDTH, i] = per_width * widened
            jacobian[SHAPE, i] += area * tails
            residual[i] -= area * unit


@kernel
def _halved(times: float) -> float:
    """`2 ** -times` to 1e-9, as a series raised to the 256th power. A call of `exp` would not vectorise."""
    t = min(times, _GAUSSIAN_BITS) * (math.log(2.0) / 256)
    value = 1 - t * (1 - t / 2 * (1 - t * (1 / 3) * (1 - t / 4)))
    for _ in range(8):
        value *= value
    return value


@entry
def add_lines(values: Floats, sizes: NDArray[np.intp], place: Floats, spectra: Floats) -> None:
    """Add the lines of each fit to its row of `spectra`, whose bands lie at `place`."""
    for row in range(len(sizes)):
        fit, spectrum = values[row], spectra[row]
        for at in range(SHARED, sizes[row], PER_LINE):
            sharpness, position = math.exp(-fit[at + WIDTH]), fit[at + POSITION]
            lorentzian = fit[at + AREA] * sharpness * fit[SHAPE]
            gaussian = fit[at + AREA] * sharpness - lorentzian
            for band in range(len(place)):
                distance = (2 * sharpness * (place[band] - position)) ** 2
                spectrum[band] += lorentzian / (1 + distance) + gaussian * _halved(distance)
