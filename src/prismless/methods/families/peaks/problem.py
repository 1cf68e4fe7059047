"""An instrument and a prior, turned into the tables that the kernels read.

Readings are rotated to the principal directions of the continuum's readings. There, continuum and noise
together are independent from row to row, so the continuum is integrated out by a weight on each row.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.fft import dct, idct
from scipy.special import gammaln

from prismless.arrays.types import Floats
from prismless.methods.families.peaks.atlas import WIDTH_STEP, Grid, tabulate
from prismless.methods.families.peaks.prior import (
    HEIGHT_FREEDOM,
    LEVEL_STEP,
    LEVELS,
    MOST_LINES,
    Prior,
    cosine_power,
)
from prismless.methods.families.peaks.records import PRIOR, Record, Tables
from prismless.methods.sensing import Sensing

# Widths with less prior probability than this, relative to the likeliest, are not worth trying a new line at.
_UNLIKELY = 0.03


class Problem(NamedTuple):
    """Everything that the readings of one instrument share.

    prior: a PRIOR record.
    rotation: (row, row), applied to readings from the right.
    matrix: (row, band), rotated.
    cross: (row, band) covariance of readings and spectrum, for a continuum of level 1.
    power, variance: that continuum's variance in each cosine, and in each band.
    place: (band,) in mean band spacings.
    """

    prior: Record
    tables: Tables
    rotation: Floats
    matrix: Floats
    cross: Floats
    power: Floats
    variance: Floats
    place: Floats


def prepare(prior: Prior, sensing: Sensing) -> Problem:
    matrix, grid = sensing.matrix, Grid.over(sensing.instrument.bands)
    power = cosine_power(float(prior.smoothness), matrix.shape[1])
    cross = idct(dct(matrix, norm="ortho") * power, norm="ortho")
    strengths, rotation = np.linalg.eigh(cross @ matrix.T)
    power, cross = power / strengths.mean(), rotation.T @ cross / strengths.mean()
    ratios = np.exp(LEVEL_STEP * np.arange(1 - len(LEVELS), len(LEVELS)))
    variances = 1 + ratios**2 * _single(np.maximum(strengths / strengths.mean(), 0))[:, None]

    table = tabulate(sensing.instrument)
    turn = (rotation if sensing.kept is None else sensing.kept.T @ rotation).astype(np.float32)
    atlas = (table.reshape(-1, len(turn)) @ turn).reshape(*table.shape[:3], -1)
    matrix = rotation.T @ matrix
    tables = Tables(
        atlas.reshape(len(atlas), -1),
        _single(matrix.sum(axis=1)),
        1 / variances,
        *_candidates(atlas, grid, prior),
    )
    record, place = _record(prior, grid, np.log(variances).mean(axis=0) / 2), sensing.instrument.axis.in_steps
    return Problem(record, tables, rotation, matrix, cross, power, _cosine_variance(power), place)


def _record(prior: Prior, grid: Grid, log_std: Floats) -> Record:
    def for_each_parameter(pedestal: float, shape: float, *line: float) -> Floats:
        return np.array([pedestal, shape, *line * MOST_LINES])

    width = float(prior.width @ grid.width_nodes)
    width_variance = float(prior.width @ (grid.width_nodes - width) ** 2)
    # With their scale integrated out, heights follow a multivariate half Student's t.
    count = np.arange(MOST_LINES + 1)
    log_count = np.log(prior.count) + gammaln(count + 1) + gammaln((HEIGHT_FREEDOM + count) / 2)
    log_count += HEIGHT_FREEDOM * np.log(HEIGHT_FREEDOM) / 2 - gammaln(HEIGHT_FREEDOM / 2)
    log_count += count * np.log(2 / np.sqrt(np.pi) / prior.height / (grid.last - grid.first))
    log_width = np.log(prior.width / np.trapezoid(prior.width, dx=WIDTH_STEP))
    fields = {
        "height": prior.height,
        "tilt": prior.tilt,
        "mean": for_each_parameter(prior.pedestal[0], prior.shape[0], 0, 0, width),
        "precision": 1
        / for_each_parameter(prior.pedestal[1] ** 2, prior.shape[1] ** 2, 1, 1, width_variance),
        "log_count": log_count - np.log(2 * np.pi * prior.pedestal[1] * prior.shape[1]),
        "log_width": np.resize(log_width, PRIOR["log_width"].shape),
        "log_level": np.log(prior.level),
    }
    limits = {
        "low": for_each_parameter(-np.inf, 0, 0, grid.first, grid.narrowest),
        "high": for_each_parameter(np.inf, 1, np.inf, grid.last, grid.widest),
    }
    fields = {name: _single(values) for name, values in fields.items()} | grid._asdict() | limits
    fields["log_std"] = log_std
    return np.array([tuple(fields[name] for name in PRIOR.names or ())], PRIOR)[0]


def _single(values: Floats) -> Floats:
    """Cut to single precision. A long search amplifies rounding errors, so it is shown none."""
    return np.asarray(values, np.float32).astype(np.float64)


def _cosine_variance(power: Floats) -> Floats:
    """The variance in each band of a sum of cosines, from cos² x = (1 + cos 2x) / 2."""
    bands = len(power)
    doubled = np.fft.fft(power, 2 * bands)[1::2].real
    return (power.sum() + doubled - power[0]) / bands


def _candidates(atlas: Floats, grid: Grid, prior: Prior) -> tuple[Floats, Floats]:
    """Lines 0.4 of a width apart, at every third width. Coarser grids lose 5% in accuracy, or more.

    A spline coefficient is near enough to a reading.
    """
    likely = np.flatnonzero(prior.width > _UNLIKELY * prior.width.max())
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
    readings = np.pad((pairs[:, 0] + prior.shape[0] * pairs[:, 1]).T, ((0, -atlas.shape[-1] % 4), (0, 0)))
    return np.ascontiguousarray(readings, np.float32), places
