"""An instrument as methods see it: no background, no offset, white noise and no units."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prismless.arrays.rows import rms, unit_rows
from prismless.arrays.types import Flags, Floats
from prismless.instruments.instrument import Instrument
from prismless.instruments.whitening import complement, covariance_power, whitening


@dataclass(frozen=True, eq=False)
class Sensing:
    """The instrument as a method sees it: `reading = matrix @ spectrum + white noise`.

    Attributes
    ----------
    instrument : Instrument
        Use it for its axis and physics only.
    matrix : (row, band) array
        The whitened response, whose largest singular value is 1 if no channel is masked. Removing an offset
        or masking channels leaves fewer rows than channels.
    projection : (row, channel) array
        Takes the device's channels to the rows.
    gain : float
        What the whitened response was divided by.
    kept : (row, training row) array or None
        None if the rows are those of training. Otherwise `matrix = kept @ matrix in training`. Its rows are
        orthonormal when channels are masked, and scaled when channels have their own noise levels.
    """

    instrument: Instrument
    matrix: Floats
    projection: Floats
    gain: float
    kept: Floats | None = None

    @classmethod
    def of(cls, instrument: Instrument) -> Sensing:
        projection = whitening(instrument)
        matrix = projection @ instrument.response
        gain = float(np.linalg.norm(matrix, 2))
        return cls(instrument, matrix / gain, projection, gain)

    @cached_property
    def svd(self) -> tuple[Floats, Floats, Floats]:
        """The thin singular value decomposition of `matrix`. Tuning asks for it many times."""
        return np.linalg.svd(self.matrix, full_matrices=False)

    def ignoring(self, channels: Flags) -> Floats:
        """Orthonormal rows that map this sensing's readings to ones that `channels` do not affect."""
        return complement(self.projection[:, channels])

    def whitening(self, std: Floats) -> Floats:
        """Rows that give unit white noise if each channel has this standard deviation.

        Channels keep the correlations of the instrument's noise covariance.
        """
        spread, covariance = self.projection * std, self.instrument.noise_covariance
        if covariance is not None:
            spread = spread @ unit_rows(covariance_power(covariance, 0.5))
        directions, stds, _ = np.linalg.svd(spread, full_matrices=False)
        return directions / stds @ directions.T

    def restricted(self, rows: Floats) -> Sensing:
        """The sensing of the readings `readings @ rows.T`, for `rows` that leave the noise white."""
        kept = rows if self.kept is None else rows @ self.kept
        return replace(self, matrix=rows @ self.matrix, projection=rows @ self.projection, kept=kept)


def unit_readings(matrix: Floats, spectra: Floats) -> Floats:
    """`spectra`, each scaled so that its readings have a root mean square of 1. Unseen ones are dropped."""
    size = rms(spectra @ matrix.T)
    return spectra[size > 0] / size[size > 0, None]
