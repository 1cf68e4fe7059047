"""A covariance between bands that is applied without being stored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from prismless.arrays.types import Floats

# So few rows stay in the cache. The whole matrix of 8192 bands would take half a gigabyte.
_BLOCK_ROWS = 32


@dataclass(frozen=True, eq=False)
class BandKernel:
    """Entry (i, j) is `std[i] * std[j] * correlation(|places[i] - places[j]|)`."""

    places: Floats
    correlation: Callable[[Floats], Floats]
    std: Floats | float = 1.0

    def applied(self, rows: Floats) -> Floats:
        """`rows @ matrix`."""
        scaled = rows * self.std
        return np.concatenate([block @ scaled.T for block in self._blocks()]).T * self.std

    def matrix(self) -> Floats:
        whole = np.concatenate(list(self._blocks()))
        whole *= self.std
        whole *= np.reshape(self.std, (-1, 1))
        return whole

    def _blocks(self) -> Iterator[Floats]:
        for first in range(0, len(self.places), _BLOCK_ROWS):
            yield self.correlation(np.abs(self.places[first : first + _BLOCK_ROWS, None] - self.places))
