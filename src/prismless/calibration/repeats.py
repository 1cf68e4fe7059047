"""One instrument from repeated calibrations of a device."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prismless.arrays.labels import matching
from prismless.arrays.rows import rms, unit_rows
from prismless.calibration.references import OTHER_UNITS
from prismless.errors import InputError
from prismless.instruments.entry_error import EntryError
from prismless.instruments.instrument import Instrument, check_is_instrument


def combine(instruments: Sequence[Instrument]) -> Instrument:
    """Average repeated calibrations of one device, and state their scatter as the error.

    On another day the device is one more draw from that scatter, so the error does not fall as 1/√repeats.

    Parameters
    ----------
    instruments : sequence of Instrument
        With the same channels and bands, in the same units and at the same exposure.

    Returns
    -------
    Instrument
    """
    if not len(instruments):
        raise InputError("there are no matrices to combine")
    first, matrices = instruments[0], []
    for number, other in enumerate(instruments, 1):
        check_is_instrument(other)
        if other.channels != first.channels or not other.axis.matches(first.axis):
            raise InputError(
                f"repeated calibrations must be alike: matrix 1 is {first}, and {number} is {other}"
            )
        if other.sensor.exposure.nominal != first.sensor.exposure.nominal:
            settings = [dict(each.sensor.exposure.nominal) or "none stated" for each in (first, other)]
            raise InputError(f"matrix 1 holds at the exposure {settings[0]}, and {number} at {settings[1]}")
        order = matching(other.channel, first.channel, f"matrix {number} has other channels than matrix 1")
        matrices.append(np.column_stack([other.response, other.background])[order])
    sizes = np.linalg.norm(np.array(matrices)[..., :-1], axis=(1, 2))
    if sizes.max() > OTHER_UNITS * sizes.min():
        raise InputError(
            f"matrix {sizes.argmax() + 1} is {sizes.max() / sizes.min():.3g} times "
            f"matrix {sizes.argmin() + 1}: repeated calibrations must have the same units and exposure"
        )
    mean, count = np.mean(matrices, axis=0), len(matrices)
    result = first.replace(response=mean[:, :-1], background=mean[:, -1])
    if not np.ptp(matrices, axis=0).any():
        return result
    rows = rms(result.response)[:, None]
    # A factor that all channels share in a band, such as the source's power, is no noise in any reading.
    columns = np.pad(unit_rows(result.response.T).T, ((0, 0), (0, 1))) * (first.channels > 1)
    scatter = matrices - mean
    scatter -= columns * np.sum(columns * scatter, axis=1, keepdims=True)
    scatter /= np.where(rows > 0, rows, np.inf)
    # A few repeats say little of one channel, so each channel's size is drawn halfway to that of all.
    power = np.sum(scatter[..., :-1] ** 2, axis=(0, 2)) + np.finfo(float).tiny
    size = np.sqrt((power / power.mean() + 1) / 2)
    scatter *= np.sqrt((1 + 1 / count) / (count - 1))
    pooled = scatter.reshape(-1, mean.shape[1])
    # The more repeats there are, the likelier it is that the next differs in one of the ways already seen.
    new = EntryError.of(size, pooled.T @ pooled / first.channels / count)
    return result.replace(
        entry_error=replace(new, shared=scatter * np.sqrt(1 - 1 / count)),
        uncertainty=first.uncertainty | {"scale": np.std(np.log(sizes), ddof=1) * np.sqrt(1 + 1 / count)},
    )
