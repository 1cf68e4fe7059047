"""New training spectra from old ones: readings can be simulated for any spectrum."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from prismless.arrays.types import Floats


class Augmenter:
    """Shifts spectra by up to `shift` bands, and adds a part of another to the fraction `mixing` of them."""

    def __init__(self, spectra: Floats, shift: int, mixing: float, rng: np.random.Generator) -> None:
        padded = np.pad(spectra.astype(np.float32), ((0, 0), (shift, shift)), mode="edge")
        self._shifted = sliding_window_view(padded, spectra.shape[1], axis=1)
        self._peaks = np.abs(spectra).max(axis=1, keepdims=True)
        self._mixing, self._rng = mixing, rng

    def __call__(self, chosen: NDArray[np.intp]) -> Floats:
        """A variation of each chosen spectrum, on that spectrum's scale."""
        rng, (count, shifts, _) = self._rng, self._shifted.shape
        spectra = self._shifted[chosen, rng.integers(shifts, size=len(chosen))]
        mixed = np.flatnonzero(rng.random(len(chosen)) < self._mixing)
        others, peaks = rng.integers(count, size=len(mixed)), self._peaks[chosen[mixed]]
        parts = rng.random((len(mixed), 1)) * peaks / self._peaks[others]
        sums = spectra[mixed] + parts * self._shifted[others, rng.integers(shifts, size=len(mixed))]
        spectra[mixed] = sums * peaks / np.maximum(np.abs(sums).max(axis=1, keepdims=True), peaks)
        return spectra
