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
    """`readings = matrix @ spectrum + white noise`, where the unmasked matrix has spectral norm 1.

    instrument: for its axis and physics only.
    matrix: (row, band).
    projection: (row, channel), from the device's channels to the rows.
    gain: the spectral norm that `matrix` was divided by.
    kept: None, or rows with `matrix = kept @ unmasked matrix`: orthonormal ones when channels are masked,
        and scaled ones when channels have their own noise levels.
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
