"""What is believed about lines, continuum and noise before a reading is seen."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.fft import dct

from prismless.arrays.types import Floats
from prismless.methods.families.peaks.atlas import Grid
from prismless.methods.sensing import Sensing

MOST_LINES = 24
# Noise and continuum each take one of these sizes in a unit reading. The least is the atlas's accuracy.
LEVEL_STEP = 0.25
LEVELS = np.exp(LEVEL_STEP * np.arange(-44, 5))
EXACT_LEVEL = 6  # up to this index, what a fit leaves is the atlas's own error
# Heights are half-normal, with a scale for each spectrum that is known to this many degrees of freedom.
HEIGHT_FREEDOM = 2.0
_SMOOTHNESS = 2.0  # a continuum with a slope everywhere, and no more
# A stated level may be wrong by any amount, as it leaves out errors of the matrix.
_NOISIER_CHANCE = 0.02
_GRID_SPREAD = 0.15  # over half of LEVEL_STEP, so that some level is always near the stated one


@dataclass(frozen=True, eq=False)
class Prior:
    """Every field is an array, so that a prior is saved as it is.

    count: the probability of 0, 1, ... MOST_LINES lines.
    width: the probability of each of the grid's widths.
    shape: the mean and standard deviation of the Lorentzian share.
    tilt: heights go as width ** -tilt: 0 if heights are alike, and 1 if areas are.
    height: the typical value of height * width ** tilt, with the width in bands.
    pedestal: the mean and standard deviation of a constant under the spectrum.
    level: the probability that the continuum has each of LEVELS.
    smoothness: how fast the continuum's variance falls from one cosine across the bands to the next.
    """

    count: Floats
    width: Floats
    shape: Floats
    tilt: Floats
    height: Floats
    pedestal: Floats
    level: Floats
    smoothness: Floats

    @classmethod
    def vague(cls, sensing: Sensing) -> Prior:
        """The prior without examples. Its sizes follow from what it takes to give a unit reading."""
        bands = sensing.instrument.bands
        grid, power = Grid.over(bands), cosine_power(_SMOOTHNESS, bands)
        continuum = (bands * np.mean(dct(sensing.matrix, norm="ortho") ** 2 @ power)) ** -0.5
        area, width = 1 / np.sqrt(np.mean(sensing.matrix**2)), np.exp(grid.width_nodes.mean())
        return cls(
            # Four lines on average, of any shape, each giving about a third of the reading.
            count=normalised(0.8 ** np.arange(MOST_LINES + 1)),
            width=normalised(np.ones(grid.widths)),
            shape=np.array([0.4, 0.4]),
            tilt=np.array(0.5),
            height=np.array(0.3 * area / np.sqrt(width)),
            pedestal=np.array([0.0, 0.3 * continuum]),
            # Most spectra have either a plain continuum or none at all.
            level=normalised(np.where(LEVELS > 0.01, 2.0, 1.0) + 10 * (LEVELS[0] == LEVELS)),
            smoothness=np.array(_SMOOTHNESS),
        )

    @classmethod
    def lasers(cls, sensing: Sensing) -> Prior:
        """Lines too narrow for the bands to show their width, with no continuum under them."""
        vague, widths = cls.vague(sensing), Grid.over(sensing.instrument.bands).width_nodes
        return replace(
            vague,
            # One or two, seldom more. Else a comb of lasers would stand in for any broad line.
            count=normalised(np.append([1e-9, 1], 0.8 * 0.02 ** np.arange(MOST_LINES - 1))),
            width=normalised(0.05 ** np.arange(len(widths))),
            shape=np.array([0.0, 0.05]),
            height=vague.height * np.exp(vague.tilt * (widths.mean() - widths[0])),
            pedestal=vague.pedestal / 20,
            level=normalised(1e-30 + (LEVELS[0] == LEVELS)),
        )


def cosine_power(smoothness: float, bands: int) -> Floats:
    """The continuum's variance in each cosine: a Matérn spectrum, flat over the first few."""
    return normalised((1 + (np.arange(bands) / 3) ** 2) ** -smoothness)


def normalised(weights: Floats) -> Floats:
    return weights / weights.sum(axis=-1, keepdims=True)


def noise_prior(noise: Floats, spread: float) -> Floats:
    """(sample, level) log probabilities: near the stated noise, or any amount above it."""
    if np.isinf(spread):  # the least level stands for all below it too
        return np.log(np.tile(normalised(1 + 5.0 * (LEVELS[0] == LEVELS)), (len(noise), 1)))
    excess = np.log(LEVELS / np.clip(noise, LEVELS[0], LEVELS[-2])[:, None]) / np.hypot(spread, _GRID_SPREAD)
    near, above = normalised(np.exp(-(excess**2) / 2)), normalised(1e-9 + (excess > 0))
    return np.log((1 - _NOISIER_CHANCE) * near + _NOISIER_CHANCE * above)
