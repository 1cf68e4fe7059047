"""An instrument and a prior, turned into the tables that the kernels read.

Readings are rotated to the principal directions of the continuum's readings. There, continuum and noise
together are independent from row to row, so the continuum is integrated out by a weight on each row.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.fft import dct, idct

from prismless.arrays.types import Floats
from prismless.methods.families.peaks.atlas import WIDTH_STEP, Grid, tabulate
from prismless.methods.families.peaks.prior import EXACT_LEVEL, LEVEL_STEP, LEVELS, Prior, cosine_power
from prismless.methods.sensing import Sensing

# A fit is one vector: the pedestal, the shape, and then each line's area, position and width.
PEDESTAL, SHAPE, SHARED = 0, 1, 2
AREA, POSITION, WIDTH, PER_LINE = 0, 1, 2, 3


class Beliefs(NamedTuple):
    """A Prior's numbers, in the units of a fit. `width` and `width_std` summarise its table of widths."""

    pedestal: float
    pedestal_std: float
    shape: float
    shape_std: float
    width: float
    width_std: float
    height: float
    tilt: float


class Lines(NamedTuple):
    """atlas: (position, width x 2 x row). flat: the readings of a constant. Priors are logarithms."""

    grid: Grid
    beliefs: Beliefs
    atlas: Floats
    flat: Floats
    count_prior: Floats
    width_prior: Floats


class Clutter(NamedTuple):
    """Continuum and noise together, for each ratio of their levels, where the noise is 1.

    precision: (row, ratio). log_std: (ratio,) the mean over rows. The priors are over LEVELS.
    """

    precision: Floats
    log_std: Floats
    level_prior: Floats
    noise_prior: Floats


class Candidates(NamedTuple):
    """A coarse grid of lines to try: (candidate, 2) position and width, and (row, candidate) readings."""

    places: Floats
    readings: Floats


class Problem(NamedTuple):
    """Everything that the readings of one instrument share.

    rotation: (row, row), applied to readings from the right.
    cross: (row, band) covariance of readings and spectrum, for a continuum of level 1.
    variance: (band,) of that continuum.
    place: (band,) in mean band spacings.
    effort: the share of the search's steps that this kind of spectrum repays.
    """

    lines: Lines
    clutter: Clutter
    candidates: Candidates
    rotation: Floats
    cross: Floats
    variance: Floats
    place: Floats
    effort: float


def prepare(prior: Prior, sensing: Sensing) -> Problem:
    matrix, bands = sensing.matrix, sensing.instrument.bands
    grid = Grid.over(bands)
    power = cosine_power(float(prior.smoothness), bands)
    cross = idct(dct(matrix, norm="ortho") * power, norm="ortho")
    strengths, rotation = np.linalg.eigh(cross @ matrix.T)
    power = power / strengths.mean()
    cross = rotation.T @ cross / strengths.mean()
    strengths = np.maximum(strengths / strengths.mean(), 0)

    table = tabulate(sensing.instrument)
    turn = (rotation if sensing.kept is None else sensing.kept.T @ rotation).astype(np.float32)
    atlas = (table.reshape(-1, len(turn)) @ turn).reshape(*table.shape[:3], -1)
    candidates = _candidates(atlas, grid, prior)

    width = prior.width @ grid.width_nodes
    width_std = np.sqrt(prior.width @ (grid.width_nodes - width) ** 2)
    numbers = (*prior.pedestal, *prior.shape, width, width_std, prior.height, prior.tilt)
    lines = Lines(
        grid,
        Beliefs(*_single(np.array(numbers)).tolist()),
        atlas.reshape(len(atlas), -1),
        _single(matrix.sum(axis=1) @ rotation),
        np.log(prior.count),
        np.log(prior.width / np.trapezoid(prior.width, dx=WIDTH_STEP)),
    )
    ratios = np.exp(LEVEL_STEP * np.arange(1 - len(LEVELS), len(LEVELS)))
    variances = 1 + ratios**2 * _single(strengths[:, None])
    clutter = Clutter(1 / variances, np.log(variances).mean(axis=0) / 2, np.log(prior.level), np.zeros(0))
    variance = _cosine_variance(power)
    place = sensing.instrument.axis.in_steps
    # A long search pays only where lines can explain a spectrum exactly.
    effort = min(0.4 + 3 * float(prior.level[: EXACT_LEVEL + 1].sum()), 1.0)
    return Problem(lines, clutter, candidates, rotation, cross, variance, place, effort)


def _single(values: Floats) -> Floats:
    """Cut to single precision. A long search amplifies rounding errors, so it is shown none."""
    return values.astype(np.float32).astype(np.float64)


def _cosine_variance(power: Floats) -> Floats:
    """The variance in each band of a sum of cosines, from cos² x = (1 + cos 2x) / 2."""
    bands = len(power)
    doubled = np.fft.fft(power, 2 * bands)[1::2].real
    return (power.sum() + doubled - power[0]) / bands


def _candidates(atlas: Floats, grid: Grid, prior: Prior) -> Candidates:
    """Lines about half a width apart, at likely widths. A spline coefficient is near enough to a reading."""
    likely = np.flatnonzero(prior.width > 0.03 * prior.width.max())
    nodes = np.array(
        [
            (position, level)
            for level in likely[min(1, len(likely) - 1) :: 3]
            for position in range(
                0, grid.positions, max(3, round(np.exp(grid.width_nodes[level]) / 2.5 / grid.step))
            )
        ]
    )
    pairs = atlas[nodes[:, 0] + 1, nodes[:, 1] + 1]
    places = np.column_stack([grid.first + grid.step * nodes[:, 0], grid.width_nodes[nodes[:, 1]]])
    return Candidates(
        places, np.ascontiguousarray((pairs[:, 0] + prior.shape[0] * pairs[:, 1]).T, np.float32)
    )
