"""A device and its pairs, as a linear regression for small changes of each layer."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prismless.arrays.rows import rms, unit_rows
from prismless.arrays.types import Floats
from prismless.instruments.calibration.band_kernel import BandKernel
from prismless.instruments.calibration.references import Scales
from prismless.instruments.calibration.regression import Design, FreeEntries
from prismless.instruments.devices.device import Changes, Device
from prismless.instruments.pairs import Pairs

DARK = "dark"
# The typical dark level and change of a free entry, relative to a reading and to a row.
_TYPICAL = 0.01
# In typical sizes. Unchecked, these layers would explain real errors by steps far beyond their linear range.
_MOST_OPTICAL, _MOST_SMOOTH = 4.0, 20.0


@dataclass(frozen=True, eq=False)
class Linearised:
    """The regression for small steps from `changes`.

    pairs: with their spectra times `scales`, which is None unless each pair has its own.
    wanted: the layers that may be fitted. known: False if the device only stands in for a missing matrix.
    """

    device: Device
    pairs: Pairs
    wanted: Collection[str]
    known: bool
    changes: Changes
    weights: Floats
    scales: Scales | None = None

    @cached_property
    def matrix(self) -> Floats:
        return self.device.matrix(self.changes) * self.known

    @cached_property
    def typical(self) -> dict[str, float]:
        """The size of each layer that can be fitted, with those that each channel has for itself first."""
        parameters, stated = self.device.parameters, self.device.instrument.uncertainty
        names = [
            name for name in parameters if name in self.wanted and (name != "scale" or self.scales is None)
        ]
        sizes = {name: stated.get(name) or parameters[name].typical for name in names}
        if DARK in self.wanted:
            sizes[DARK] = _TYPICAL / float(np.median(self.weights))
        return {name: sizes[name] for name in sorted(sizes, key=lambda name: not self.is_own(name))}

    def is_own(self, name: str) -> bool:
        return name == DARK or self.device.parameters[name].per_channel

    @cached_property
    def slopes(self) -> dict[str, Floats]:
        """(term, channel, band + 1) for a change of the typical size."""
        dark = np.zeros((1, *self.matrix.shape))
        dark[..., -1] = 1
        return {
            name: size * (dark if name == DARK else self.device.slopes(name, self.changes))
            for name, size in self.typical.items()
        }

    @cached_property
    def start(self) -> dict[str, Floats]:
        """(channel, term) how far each layer has moved so far, in typical sizes."""
        return {
            name: np.broadcast_to(self.changes.get(name, 0) / size, self.slopes[name].shape[1::-1])
            for name, size in self.typical.items()
        }

    @cached_property
    def _light(self) -> Floats:
        return self.pairs.visible(
            self.pairs.spectra @ self.matrix[:, :-1].T if self.known else self.pairs.readings
        )

    def visible(self, readings: Floats, kept: Floats | float = 0.0) -> Floats:
        """`readings` (..., sample, channel) without an offset, and with `kept` of what own scales explain."""
        readings = self.pairs.visible(readings)
        if self.scales is None:
            return readings
        along = unit_rows(self._light)
        return readings - ((1 - kept) * np.einsum("...sc,sc->...s", readings, along))[..., None] * along

    @cached_property
    def design(self) -> Design:
        inputs = np.column_stack([self.pairs.spectra, np.ones(len(self.weights))]) * self.weights[:, None]
        # Without a matrix the readings are all there is to fit, so their own direction must stay.
        misses, kept = self.pairs.misses(self.matrix), np.ones(len(inputs))
        if self.scales is not None and self.known:
            # Scales that vary little still say something of the matrix: their spread acts as more noise.
            misses, kept = (
                misses + np.log(self.scales.factors)[:, None] * self._light,
                np.sqrt(self.scales.doubt),
            )
        target, columns = self.visible(misses * self.weights[:, None], kept), []
        for name, slopes in self.slopes.items():
            columns.append(
                inputs @ slopes.mT if self.is_own(name) else self.visible(inputs @ slopes.mT, kept)
            )
            target = target + np.einsum("tsc,ct->sc", columns[-1], self.start[name])
        names = np.repeat(list(self.slopes), [len(each) for each in columns])
        own = np.array([self.is_own(name) for name in names], bool)
        lost = int(self.pairs.offset) + int(self.scales is not None and self.known)
        largest = dict.fromkeys(self.device.optical, _MOST_OPTICAL**2) | {"sensitivity": _MOST_SMOOTH**2}
        return Design(inputs, np.concatenate([*columns, [target]]).T.copy(), names, own, lost, largest)

    def free_entries(self, length: float) -> FreeEntries:
        axis, response = self.device.instrument.axis, self.matrix[:, :-1]

        def matern(distance: Floats) -> Floats:
            # Without a matrix, the level of each row is unknown as well.
            return (1 + distance) * np.exp(-np.minimum(distance, 50)) + (not self.known)

        if self.known:
            # Bands that the instrument does not see stay unseen.
            size, shape = _TYPICAL * rms(response), rms(unit_rows(response).T) * np.sqrt(len(axis))
        else:
            shape = axis.widths / axis.widths.mean()
            flat = np.abs(self.pairs.spectra) @ shape * self.weights
            size = rms((self.pairs.readings * self.weights[:, None]).T) / rms(flat)
        places = axis.in_steps * np.sqrt(3) / (length * len(axis))
        kernel = BandKernel(np.append(places, 0), matern, np.append(shape, 0))
        return FreeEntries(size, kernel, kernel.applied(self.design.inputs))
