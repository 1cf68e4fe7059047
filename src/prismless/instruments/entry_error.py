"""The error that a calibration leaves in a response's entries."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from prismless.arrays.rows import rms
from prismless.arrays.types import Floats

# Of the largest variance. Smaller modes only make the file larger.
_NEGLIGIBLE = 1e-8


@dataclass(frozen=True, eq=False)
class EntryError:
    """Row c of [response, background] errs by `size[c] * rms(response[c]) * (normal numbers @ modes)`.

    Channels err independently in this. Being relative to its row, the error follows a change of units.

    size: (channel,).
    modes: (mode, band + 1).
    shared: (term, channel, band + 1) further errors that all channels make together, also relative to rows.
    own: (term, channel, band + 1) the same for errors that each channel makes by itself, in a way of its own.
    """

    size: Floats
    modes: Floats
    shared: Floats | None = None
    own: Floats | None = None

    @classmethod
    def of(cls, size: Floats, covariance: Floats) -> EntryError:
        """Pivoted Cholesky finds the modes many times faster than eigenvectors, and stops at the rank."""
        from scipy.linalg.lapack import dpstrf

        # The background has other units than the bands, so it is judged by its own variance.
        variances = covariance.diagonal().clip(np.finfo(float).tiny)
        std = np.sqrt(np.append(np.full(len(variances) - 1, variances[:-1].max()), variances[-1]))
        scaled = covariance / std
        scaled /= std[:, None]
        root, pivots, rank, _ = dpstrf(scaled.T, _NEGLIGIBLE, overwrite_a=True)
        modes = np.triu(root[:rank])[:, np.argsort(pivots)]
        modes *= std
        return cls(size, modes)

    @property
    def covariance(self) -> Floats:
        """(band + 1, band + 1) of a typical row."""
        return np.mean(self.size**2) * self.modes.T @ self.modes

    def on_basis(self, response: Floats, basis: Floats) -> EntryError:
        """The same error for the matrix `response @ basis.T`, where `basis` is (new band, band)."""
        rows = rms(response @ basis.T)
        ratio = np.divide(rms(response), rows, out=np.zeros(len(rows)), where=rows > 0)

        def mapped(errors: Floats) -> Floats:
            return np.concatenate([errors[..., :-1] @ basis.T, errors[..., -1:]], axis=-1)

        shared, own = (
            None if each is None else mapped(each) * ratio[:, None] for each in (self.shared, self.own)
        )
        return EntryError(self.size * ratio, mapped(self.modes), shared, own)

    def variance(self, response: Floats, spectra: Floats, background: bool = True) -> Floats:
        """(sample, channel) of the readings of `spectra`, with the background's error or without."""
        shared = np.sum((spectra @ self.modes[:, :-1].T + background * self.modes[:, -1]) ** 2, axis=1)
        return np.outer(shared, (self.size * rms(response)) ** 2)
