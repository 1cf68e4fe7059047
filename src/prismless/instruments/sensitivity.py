"""Which bands an instrument sees."""

import numpy as np

from prismless.arrays.rows import rms
from prismless.arrays.types import Flags, Floats
from prismless.instruments.instrument import Instrument

USABLE_SENSITIVITY = 0.05


def sensitivity(instrument: Instrument) -> Floats:
    """(band,) the root mean square response, relative to that of a typical strong band."""
    size = rms(instrument.response.T)
    return size / (np.quantile(size, 0.9) or size.max())


def usable_bands(instrument: Instrument) -> Flags:
    return sensitivity(instrument) >= USABLE_SENSITIVITY
