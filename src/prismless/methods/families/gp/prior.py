"""The prior of `gp`: a spectrum is a sum of atoms, each with its own Gaussian weight.

The atoms are example spectra, and bumps of every width at every place for what the examples lack.

    x = sum_k w_k phi_k,    w_k ~ N(0, v_k)

Each reading starts from the variances v of the candidate prior that explains it best. Candidates run from
rough to smooth, and some set the examples aside, so that examples of the wrong kind do little harm.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.profiles import FWHM_PER_SIGMA, gaussian
from prismless.arrays.rows import rms
from prismless.arrays.types import Flags, Floats
from prismless.instruments.instrument import Instrument
from prismless.methods.atoms import gaussians
from prismless.methods.sensing import Sensing

# The standard deviation of the narrowest bumps, in bands, and the distance between bumps, in standard
# deviations. Bumps this close sum to a nearly flat line.
_NARROWEST = 0.9
_SPACING = 1.3
# Stretches of the axis whose narrow bumps adapt together: about as many as a device resolves.
_WINDOWS = 28
# Detail varies by decades between spectra, and a plain mean would describe only the roughest.
_POWER_MEAN = 0.4
# Every place keeps this much of the average detail, however little the examples have there.
_EVEN_DETAIL = 0.3
# Candidate priors, rough to smooth: each bump's variance is multiplied by its width to one of these powers.
_SMOOTHNESSES = np.array([-1.5, -0.5, 0.7, 2.0])
# The factor on the variance of atoms that a candidate all but leaves out.
_FAINT = 0.01
# The prior odds that a spectrum is not of the examples' kind.
_ODDS_UNLIKE = 0.1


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
        # Bumps under a thousandth of the range are left out, unless there are channels enough to see them.
        widths = widths[widths >= bands / max(1000, 4 * instrument.channels)]
        # Half of all bumps are of the narrowest kind. To save time they stand 1.5 bands apart, unless there
        # are channels enough to tell.
        rows, closest = [], min(1.5, bands / (2 * instrument.channels))
        for width in widths:
            count = int((bands - 1 + 2 * width) / max(_SPACING * width, closest)) + 2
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
    """The atoms, and the candidates for their variances among which each reading chooses its start.

    atoms: (atom, band), scaled so that their weights have a variance of 1. The first `bumps` are bumps.
    groups: (atom, group) memberships of the atoms whose variances adapt together.
    candidates: (candidate, atom) factors on the variances. odds: (candidate,) their prior odds.
    general: (candidate,) True for those that set the examples aside.
    """

    atoms: Floats
    bumps: int
    groups: Floats
    candidates: Floats
    odds: Floats
    general: Flags

    @classmethod
    def of(cls, sensing: Sensing, variances: Floats, general: Floats, examples: Floats | None) -> Self:
        """variances, general: (bump,) for spectra like the examples, and for spectra of any kind."""
        bumps, matrix = Bumps.on(sensing.instrument), sensing.matrix
        count, bands = bumps.shapes.shape
        atoms = bumps.shapes * np.sqrt(variances[:, None])
        # A flat spectrum is an atom too, with a tenth of the variance of all bumps.
        whole = np.full((1, bands), np.sqrt(0.1 * general @ np.mean(bumps.shapes**2, axis=1)))
        # Bumps over a quarter of the range all serve as continuum.
        widths = np.minimum(4 * bumps.widths[bumps.scale] / bands, 1)
        smooth = widths ** _SMOOTHNESSES[:, None]
        candidates = np.column_stack([smooth * general / variances, np.ones(len(smooth))])
        odds = np.ones(len(smooth))
        if examples is not None:
            whole = np.vstack([whole, _weighted(examples, matrix, atoms @ matrix.T)])
            # One more candidate trusts the examples almost alone.
            like = np.pad(np.vstack([smooth, np.full(count, _FAINT)]), ((0, 0), (0, len(whole))))
            like[:, count], like[:, count + 1 :] = _FAINT**2, 1
            unlike = np.pad(candidates, ((0, 0), (0, len(whole) - 1)), constant_values=_FAINT**2)
            candidates, odds = np.vstack([unlike, like]), np.append(_ODDS_UNLIKE * odds, np.ones(len(like)))
        family = np.pad(bumps.scale, (0, len(whole)), constant_values=len(bumps.widths))
        windows = np.pad(bumps.windows(), ((0, len(whole)), (0, 0)))
        groups = np.hstack([np.eye(family.max() + 1)[family], windows])
        return cls(np.vstack([atoms, whole]), count, groups, candidates, odds, odds < 1)


def _weighted(examples: Floats, matrix: Floats, bump_readings: Floats) -> Floats:
    """The examples with less weight on unusual ones, lest a few set the prior.

    Each is weighted by 1 / (y' M⁻¹ y), where y is its reading and M the weighted second moment of all
    readings. This is Tyler's estimator of scatter (1987), of which three rounds are enough.
    """
    readings, others = examples @ matrix.T, bump_readings.T @ bump_readings + 1e-6 * np.eye(len(matrix))
    variances = np.full(len(examples), 1 / max(len(examples), 1))
    for _ in range(3):
        moment = (readings.T * variances) @ readings + others
        distance = np.einsum("ij,ji->i", readings, np.linalg.solve(moment, readings.T))
        variances = 1 / distance / np.sum(1 / distance)
    # An example that lies mostly where the device is blind would put that light into every answer.
    hidden = np.maximum(rms(examples) / np.median(rms(examples)), 1)
    return examples * (np.sqrt(variances) / hidden)[:, None]
