"""What an instrument can do, from its matrix alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from prismless.analysis.resolution import half_maximum
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.resample import resample
from prismless.arrays.rows import evenly, rms, unit_rows
from prismless.arrays.types import Floats
from prismless.errors import InputError
from prismless.instruments.instrument import Instrument, check_is_instrument
from prismless.instruments.sensitivity import sensitivity, usable_bands
from prismless.instruments.whitening import whitening

SNR_LEVELS_DB = (20.0, 30.0, 40.0, 50.0, 60.0)
# A matrix is seldom measured to better than 1%, so a smaller signal or difference is its noise.
_NEGLIGIBLE = 0.01
_PROBES = 61


@dataclass(frozen=True, eq=False)
class Datasheet:
    """What `datasheet` finds. Widths are full widths at half maximum, in the units of the axis.

    Attributes
    ----------
    axis
        The usable range, on an even, rising grid. All but `sensitivity` are for this range.
    sensitivity
        For each of the instrument's own bands, relative to that of the bands that it sees well.
    singular_values
        Those of the response, relative to the largest.
    correlation, correlation_width
        How alike the responses are to themselves at shifts of 0, 1, 2, ... bands, and that curve's width.
    cosines : (channel, channel)
        Between the channels' responses. It is 0 for dead channels.
    dead, duplicates
        The indices of dead channels, and of pairs of channels that respond alike.
    performance
        A table with a row for each SNR.
    local_resolution
        A table with a row for each of some places along the axis, and a column for each SNR.
    """

    instrument: Instrument
    axis: SpectralAxis
    sensitivity: Floats
    singular_values: Floats
    correlation: Floats
    correlation_width: float
    cosines: Floats
    dead: NDArray[np.intp]
    duplicates: NDArray[np.intp]
    performance: pd.DataFrame
    local_resolution: pd.DataFrame

    @property
    def bandwidth(self) -> float:
        return float(np.ptp(self.axis.values))

    @property
    def coherence(self) -> float:
        """The largest cosine between two channels."""
        return float(np.triu(self.cosines, 1).max())


def datasheet(instrument: Instrument, snr_db: Sequence[float] | float = SNR_LEVELS_DB) -> Datasheet:
    """Say what an instrument can do, from its matrix alone.

    Parameters
    ----------
    instrument : Instrument
    snr_db : float or sequence of float
        The signal-to-noise ratios to report on.

    Returns
    -------
    Datasheet
        The usable range, faulty channels and, in its table `performance`, the number of independent
        channels and the resolution at each SNR.

    Examples
    --------
    >>> import prismless as pl
    >>> sheet = pl.datasheet(pl.instruments.thin_film(rounds=0), snr_db=60)
    >>> sheet.performance["independent_channels"].item()
    36
    """
    check_is_instrument(instrument)
    levels = np.unique(np.asarray(snr_db, dtype=float))
    if not len(levels) or not (np.abs(levels) <= 200).all():
        raise InputError(f"an SNR must lie between -200 and 200 dB; it is {snr_db}")
    limits = usable_range(instrument)
    count = int(np.sum((limits[0] <= instrument.axis.values) & (instrument.axis.values <= limits[1])))
    if count < 3:
        raise InputError("the instrument responds in fewer than three bands")
    axis = SpectralAxis(np.linspace(*limits, count), instrument.axis.kind)
    response = resample(instrument.response / instrument.axis.widths, instrument.axis, axis)
    step, strength = axis.widths[0], rms(response)

    alive = strength > _NEGLIGIBLE * np.median(strength[strength > 0])
    directions = unit_rows(response * alive[:, None])
    cosines = np.abs(directions @ directions.T)
    correlation = _correlation(response)

    _, gains, patterns = np.linalg.svd(whitening(instrument) @ response, full_matrices=False)
    # The noise at each SNR, for a spectrum whose bands vary independently with unit variance.
    noise = np.linalg.norm(response) / np.sqrt(instrument.channels) * 10 ** (-levels / 20)
    probes = evenly(count, _PROBES)
    widths = [step * _line_widths(gains, patterns, each, probes) for each in noise]
    local = pd.DataFrame(np.transpose(widths), axis.values[probes], levels)
    independent, bandwidth = (gains > noise[:, None]).sum(axis=1), np.ptp(limits)
    performance = {
        "noise": noise / gains[0],
        "independent_channels": independent,
        "resolution": local.median().values,
        "bandwidth_to_resolution": bandwidth / local.median().values,
        "dense_resolution": bandwidth / np.where(independent > 0, independent, np.nan),
    }
    return Datasheet(
        instrument,
        axis,
        sensitivity(instrument),
        gains / gains[0],
        correlation,
        2 * step * half_maximum(correlation, 0)[1] if correlation.min() < 0.5 else np.nan,
        cosines,
        np.flatnonzero(~alive),
        np.argwhere(np.triu(cosines, 1) > np.cos(_NEGLIGIBLE)),
        pd.DataFrame(performance, pd.Index(levels, name="snr_db")),
        local,
    )


def usable_range(instrument: Instrument) -> tuple[float, float]:
    """The least and the greatest band, in the axis' units, to which the instrument is fairly sensitive."""
    seen = instrument.axis.values[usable_bands(instrument)]
    return float(seen.min()), float(seen.max())


def _correlation(response: Floats) -> Floats:
    """Each channel's autocovariance along the bands, summed over channels, up to half of the range."""
    bands = response.shape[1]
    power = np.abs(np.fft.rfft(response - response.mean(axis=1, keepdims=True), 2 * bands)) ** 2
    shifts = np.arange(bands // 2 + 1)
    covariance = np.fft.irfft(power.sum(axis=0))[shifts] / (bands - shifts)
    return covariance / covariance[0] if covariance[0] > 0 else np.ones(len(shifts))


def _line_widths(gains: Floats, patterns: Floats, noise: float, bands: NDArray[np.intp]) -> Floats:
    """The width of the best linear estimate of a line in each of `bands`. NaN if cut off or misplaced."""
    images = (patterns[:, bands].T * gains**2 / (gains**2 + noise**2)) @ patterns
    widths = np.full(len(bands), np.nan)
    for index, (image, band) in enumerate(zip(images, bands, strict=True)):
        # Beside a narrow channel, a line's image peaks at the channel and not at the line.
        left, right = half_maximum(image, int(image.argmax()))
        if 0 < left < right < len(image) - 1 and abs(band - (left + right) / 2) < right - left:
            widths[index] = right - left
    return widths
