"""What the stated error of an instrument's matrix adds to its readings."""

from collections.abc import Mapping

import numpy as np

from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.errors import unknown_name
from prismless.instruments.devices.physical import device_of
from prismless.instruments.instrument import Instrument
from prismless.instruments.whitening import whitening


def entry_deviations(response: Floats, uncertainty: Mapping[str, float]) -> Floats:
    """(channel, band): what one standard deviation of `uncertainty["entries"]` adds to each entry."""
    return uncertainty.get("entries", 0.0) * response


class MatrixError:
    """The effect, to first order, of `instrument.uncertainty` and `instrument.entry_error`.

    It is false if they state nothing. Spectra are (sample, band), and results are in the readings' units.

    background: whether its error counts too, which does not grow with the light.
    """

    def __init__(self, instrument: Instrument, background: bool = True) -> None:
        self._instrument, self._background, device = instrument, background, device_of(instrument)
        stated = {name: std for name, std in instrument.uncertainty.items() if std}
        self._entries = stated.pop("entries", 0.0)
        for name in stated.keys() - device.parameters.keys():
            raise unknown_name("parameter in `uncertainty`", name, [*device.parameters, "entries"])
        none: Floats = np.zeros((0, instrument.channels, instrument.bands + 1))
        shared, own = [none], [none]
        self._scale_terms = int("scale" in stated)
        for name, std in sorted(stated.items(), key=lambda item: item[0] != "scale"):
            (own if device.parameters[name].per_channel else shared).append(std * device.slopes(name))
        if left := instrument.entry_error:
            for terms, relative in ((shared, left.shared), (own, left.own)):
                if relative is not None:
                    terms.append(relative * rms(instrument.response)[:, None])
        self._shared, self._own = np.concatenate(shared), np.concatenate(own)
        self._stated = bool(stated or self._entries or instrument.entry_error)

    def __bool__(self) -> bool:
        return self._stated

    def parts(self, spectra: Floats) -> tuple[Floats, Floats]:
        """The channels' own variance (sample, channel), and their shared errors (sample, term, channel)."""
        instrument = self._instrument
        inputs = np.column_stack([spectra, np.full(len(spectra), self._background)])
        variance = np.sum((inputs @ self._own.mT) ** 2, axis=0)
        if self._entries:
            variance += spectra**2 @ entry_deviations(instrument.response, instrument.uncertainty).T ** 2
        if instrument.entry_error:
            variance += instrument.entry_error.variance(instrument.response, spectra, self._background)
        return variance, (inputs @ self._shared.mT).swapaxes(0, 1)

    def covariance(self, spectra: Floats) -> Floats:
        """(sample, channel, channel)."""
        variance, shared = self.parts(spectra)
        return shared.mT @ shared + variance[..., None] * np.eye(variance.shape[1])

    def level(self, spectra: Floats) -> Floats:
        """(sample,) the root mean square of the error in whitened readings, but for that of the scale.

        A wrong scale changes the spectrum that is found, and no reading shows it as noise.
        """
        rows, (variance, shared) = whitening(self._instrument), self.parts(spectra)
        shared = shared[:, self._scale_terms :]
        total = variance @ np.sum(rows**2, axis=0) + np.sum((shared @ rows.T) ** 2, axis=(1, 2))
        return np.sqrt(total / len(rows))

    def draw(self, spectra: Floats, rng: np.random.Generator) -> Floats:
        """(sample, channel) errors, with another device for each spectrum."""
        variance, shared = self.parts(spectra)
        own = np.sqrt(variance) * rng.standard_normal(variance.shape)
        return own + np.einsum("st,stc->sc", rng.standard_normal(shared.shape[:2]), shared)
