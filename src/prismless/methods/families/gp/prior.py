"""The prior of `gp`: a spectrum is a sum of atoms, each with its own Gaussian weight.

The atoms are example spectra, and bumps of every width at every place for what the examples lack.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.profiles import FWHM_PER_SIGMA, gaussian
from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.instruments.instrument import Instrument
from prismless.methods.atoms import gaussians
from prismless.methods.sensing import unit_readings

# Standard deviations and distances in bands: the narrowest bumps, this close, sum to a nearly flat line.
_NARROWEST = 0.9
_SPACING = 1.3
_FINEST_SPACING = 1.5
# Bumps narrower than this part of the range are left out, unless there are channels enough to see them.
_FINEST_PART = 1000
# Stretches of the axis whose narrow bumps adapt together: about as many as a device resolves.
_WINDOWS = 28
# Detail varies by decades between spectra; a plain mean would describe only the roughest.
_POWER_MEAN = 0.4
# Every place keeps this much of the average detail, however little the examples have there.
_EVEN_DETAIL = 0.3
# Rival priors, rough to smooth: each bump's variance is multiplied by its width to one of these powers.
_SMOOTHNESSES = (-1.5, -0.5, 0.7, 2.0)
# A further rival trusts the examples, and multiplies every bump's variance by this.
_FAINT_BUMPS = 0.01
# Without examples, a flat spectrum is an atom: with this share of the bumps' variance, and as if this wide.
_FLAT_VARIANCE = 0.1
_FLAT_WIDTH = 5.0


@dataclass(frozen=True, eq=False)
class Bumps:
    """Gaussians (atom, band), with the index of each one's width, and its centre in band spacings."""

    shapes: Floats
    scale: NDArray[np.intp]
    centre: Floats
    widths: Floats

    @classmethod
    def on(cls, instrument: Instrument) -> Self:
        bands = instrument.bands
        widths = _NARROWEST * 2.0 ** np.arange(max(np.log2(bands / _NARROWEST), 1))
        widths = widths[widths >= bands / max(_FINEST_PART, 4 * instrument.channels)]
        rows = []
        for width in widths:
            count = int((bands - 1 + 2 * width) / max(_SPACING * width, _FINEST_SPACING)) + 2
            rows.append(np.linspace(-width, bands - 1 + width, count))
        scale = np.repeat(np.arange(len(widths)), [len(row) for row in rows])
        centre = np.concatenate(rows)
        shapes = gaussians(instrument.axis, centre, FWHM_PER_SIGMA * widths[scale])
        return cls(np.ascontiguousarray(shapes.T), scale, centre, widths)

    def windows(self) -> Floats:
        """(atom, window): how much each narrow bump belongs to each stretch of the axis."""
        bands = self.shapes.shape[1]
        places, step = np.linspace(0, bands - 1, _WINDOWS, retstep=True)
        closeness = gaussian((self.centre[:, None] - places) / step / FWHM_PER_SIGMA, reach=6) + 1e-44
        narrow = self.widths[self.scale] < 1.5 * step
        return closeness / closeness.sum(axis=1, keepdims=True) * narrow[:, None]

    def variances(self, spectra: Floats) -> Floats:
        """Variances that give the bumps of each width the detail that typical `spectra` have at it."""
        from scipy.fft import dct, idct

        variances, rest = np.empty(len(self.shapes)), dct(spectra)
        frequencies = np.pi * np.arange(spectra.shape[1]) / spectra.shape[1]
        for index, width in enumerate(self.widths):
            blur = np.exp(-(np.minimum(1.2 * width * frequencies, 10) ** 2) / 2) * (width < self.widths[-1])
            # Taking the blur off twice keeps the curvature of broad features out of the detail.
            removed = rest * (1 - blur) ** 2
            detail, rest = idct(removed) ** 2 + 1e-12 * np.mean(spectra**2), rest - removed
            level = detail.mean(axis=1, keepdims=True)
            shapes = self.shapes[self.scale == index] ** 2
            profile = shapes @ (detail / level).mean(axis=0) / shapes.sum(axis=1)
            typical = np.mean(level**_POWER_MEAN) ** (1 / _POWER_MEAN) / shapes.sum(axis=0).mean()
            variances[self.scale == index] = typical * (profile + _EVEN_DETAIL) / (1 + _EVEN_DETAIL)
        return variances


@dataclass(frozen=True, eq=False)
class Prior:
    """atoms: (atom, band), scaled so that their weights start with a variance of 1.

    groups: (atom, group) memberships of the atoms whose variances adapt together.
    rivals: (rival, atom) factors on the variances.
    is_example: (atom,). The examples come last.
    """

    atoms: Floats
    groups: Floats
    rivals: Floats
    is_example: NDArray[np.bool_]

    @classmethod
    def of(cls, bumps: Bumps, variances: Floats, examples: Floats | None, matrix: Floats) -> Self:
        # Models stored in format 1 also have variances for bumps that are too narrow to matter.
        atoms = bumps.shapes * np.sqrt(variances[-len(bumps.shapes) :, None])
        # Bumps over a quarter of the range all serve as continuum.
        widths = np.minimum(4 * bumps.widths[bumps.scale] / matrix.shape[1], 1)
        rivals = widths ** np.array(_SMOOTHNESSES)[:, None]
        if examples is None:
            further = np.full(
                (1, matrix.shape[1]), np.sqrt(_FLAT_VARIANCE) * rms(atoms.ravel()) * len(atoms) ** 0.5
            )
            rivals = np.column_stack([rivals, _FLAT_WIDTH ** np.array(_SMOOTHNESSES, float)])
        else:
            further = _weighted(unit_readings(matrix, examples), matrix, atoms @ matrix.T)
            rivals = np.vstack([rivals, np.full(len(atoms), _FAINT_BUMPS)])
            rivals = np.pad(rivals, ((0, 0), (0, len(further))), constant_values=1)
        atoms, more = np.vstack([atoms, further]), (0, len(further))
        family = np.pad(bumps.scale, more, constant_values=len(bumps.widths))
        groups = np.hstack([np.eye(family.max() + 1)[family], np.pad(bumps.windows(), (more, (0, 0)))])
        return cls(atoms, groups, rivals, family == len(bumps.widths))


def _weighted(examples: Floats, matrix: Floats, bump_readings: Floats) -> Floats:
    """The examples with less weight on unusual ones, lest a few set the prior (Tyler's estimator)."""
    readings, others = examples @ matrix.T, bump_readings.T @ bump_readings + 1e-6 * np.eye(len(matrix))
    variances = np.full(len(examples), 1 / max(len(examples), 1))
    for _ in range(3):
        moment = (readings.T * variances) @ readings + others
        distance = np.einsum("ij,ji->i", readings, np.linalg.solve(moment, readings.T))
        variances = 1 / distance / np.sum(1 / distance)
    # An example that lies mostly where the device is blind would put that light into every answer.
    hidden = np.maximum(rms(examples) / np.median(rms(examples)), 1)
    return examples * (np.sqrt(variances) / hidden)[:, None]
