"""A batch's results by name, filled in chunk by chunk and scaled back to the readings' units."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from prismless.arrays.types import Floats
from prismless.methods.contract import Z_95, Estimate, Extra

Rows = NDArray[np.intp]


class Outputs:
    """Room for `count` results like `example`. Every row must be filled by one of the three methods."""

    def __init__(self, example: Estimate, count: int) -> None:
        self._floor = example.floor
        # Left empty, so that each thread pays for the memory that it fills.
        self.named = {
            name: replace(output, values=np.empty((count, *output.values.shape[1:]), output.values.dtype))
            for name, output in _named(example).items()
        }

    def store(self, rows: Rows, estimate: Estimate, size: Floats, gain: float) -> None:
        """Store an estimate, undoing the division of each reading by `size` and of the matrix by `gain`."""
        factors = {"readings": size, "spectrum": size / gain}
        for name, output in _named(estimate).items():
            values = output.values
            if output.scales_with:
                values = values * factors[output.scales_with].reshape(-1, *[1] * (values.ndim - 1))
            self.named[name].values[rows] = values

    def fail(self, rows: Rows) -> None:
        """Mark readings that cannot be used: NaN, not converged, and a misfit."""
        for name, output in self.named.items():
            output.values[rows] = np.nan if output.values.dtype.kind == "f" else name == "misfit"

    def store_dark(self, rows: Rows) -> None:
        """No light is a spectrum of zeros, with nothing else to report."""
        for name, output in self.named.items():
            unknown = output.values.dtype.kind == "f" and not output.scales_with
            output.values[rows] = np.nan if unknown else name == "converged"

    def widen(self, rows: Rows, std: Floats, normal: Floats | None) -> None:
        """Add to stored rows an independent error with this standard deviation (row,) in every band.

        normal: (row, draw, 1) standard normal numbers, if there are draws.
        """
        spectrum, lower, upper = (self.named[name].values for name in ("spectrum", "lower", "upper"))
        middle, margin = spectrum[rows], Z_95 * std[:, None]
        lower[rows] = np.maximum(middle - np.hypot(middle - lower[rows], margin), self._floor)
        upper[rows] = middle + np.hypot(upper[rows] - middle, margin)
        if normal is not None:
            self.named["draws"].values[rows] += std[:, None, None] * normal


def _named(estimate: Estimate) -> dict[str, Extra]:
    outputs = {
        name: Extra(np.asarray(values, dtype=np.float64), ("band",), "spectrum")
        for name in ("spectrum", "lower", "upper")
        if (values := getattr(estimate, name)) is not None
    }
    if estimate.draws is not None:
        outputs["draws"] = Extra(np.asarray(estimate.draws, dtype=np.float64), ("draw", "band"), "spectrum")
    outputs["converged"] = Extra(
        np.logical_and(np.isfinite(estimate.spectrum).all(axis=1), estimate.converged)
    )
    if estimate.misfit is not None:
        outputs["misfit"] = Extra(estimate.misfit)
    return outputs | dict(estimate.extras)
