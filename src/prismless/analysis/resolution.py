"""Resolution: single lines and close pairs, what is made of them, and the Cramér-Rao bound.

Places and widths are counted in bands, except where a function takes the axis.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.profiles import gaussian
from prismless.arrays.types import Flags, Floats
from prismless.instruments.instrument import Instrument
from prismless.instruments.noise import SnrReference, noise_std
from prismless.instruments.whitening import whitening

SCENARIO = "two_lines"
# Rayleigh's criterion: between two resolved lines the spectrum falls to this share of the weaker one.
_DIP = 0.81
_LEAST_PROMINENCE = 0.1
_RESOLVED_SHARE = 0.5


def line_spectra(bands: int, centre: Floats, spacing: Floats, width: float) -> Floats:
    """Two Gaussian lines of height 1 about each centre, or one where the spacing is 0."""
    pair = _profiles(bands, centre, spacing, width)[1].sum(axis=1)
    return pair / np.where(spacing == 0, 2, 1)[:, None]


def _profiles(bands: int, centre: Floats, spacing: Floats, width: float) -> tuple[Floats, Floats]:
    """Each band's distance from each line, and the lines: both (sample, line, band)."""
    distance = np.arange(bands) - (centre[:, None] + spacing[:, None] * [-0.5, 0.5])[..., None]
    return distance, gaussian(distance / width)


def examine(spectrum: Floats, centre: float, spacing: float, width: float) -> dict[str, float]:
    """Whether the lines were found, the errors of their places and widths, and the count of false peaks."""
    from scipy.signal import find_peaks

    peaks = find_peaks(spectrum, height=_LEAST_PROMINENCE, prominence=_LEAST_PROMINENCE)[0]
    lines = np.unique([centre - spacing / 2, centre + spacing / 2])
    near = np.abs(peaks - lines[:, None]) < (spacing / 2 if spacing else max(2 * width, 4))
    found = np.array([peaks[row][np.argmax(spectrum[peaks[row]])] for row in near if row.any()], dtype=int)
    resolved = len(found) == len(lines) and dips_between(spectrum, found)
    # Two lines that merge into one peak are unresolved, but that peak is not false.
    own = np.abs(peaks - centre) < spacing / 2 + max(2 * width, 4)
    outcome = {"resolved": float(resolved), "false_peaks": float(len(peaks) - min(own.sum(), len(lines)))}
    if resolved and not spacing:
        left, right = half_maximum(spectrum, found[0])
        outcome |= {
            "position_error": abs((left + right) / 2 - centre),
            "width_error": abs(right - left - width),
        }
    return outcome


def examine_lines(spectrum: Floats, axis: SpectralAxis, lines_nm: ArrayLike) -> dict[str, float]:
    """Whether a spectrum of any scale resolves lines at known wavelengths, and their mean error in nm.

    Its tallest peaks, as many as there are lines, stand for the lines, so a false peak that outgrows a line
    counts against it. Each must lie within half the least spacing of its line, with Rayleigh's dip between
    neighbours. A line's error is its distance from the nearest of them; with no peak, the axis' span.
    """
    lines, nm = np.unique(np.asarray(lines_nm, dtype=float)), axis.nm
    peaks = tallest_peaks(spectrum, len(lines))
    if not len(peaks):
        return {"resolved": 0.0, "position_error": float(np.ptp(nm))}
    distance = np.abs(lines[:, None] - summits(spectrum, peaks, nm)).min(axis=1)
    in_place = distance.max() < np.diff(lines).min(initial=np.inf) / 2
    return {
        "resolved": float(in_place and dips_between(spectrum, peaks)),
        "position_error": float(distance.mean()),
    }


def tallest_peaks(spectrum: Floats, count: int) -> NDArray[np.intp]:
    """The bands of at most `count` peaks, in order. Ripples, small beside the maximum, are not peaks."""
    from scipy.signal import find_peaks

    least = _LEAST_PROMINENCE * spectrum.max()
    if not 0 < least < np.inf:
        return np.array([], dtype=np.intp)
    peaks = find_peaks(spectrum, height=least, prominence=least)[0]
    return np.sort(peaks[np.argsort(-spectrum[peaks])[:count]])


def summits(spectrum: Floats, peaks: NDArray[np.intp], positions: Floats) -> Floats:
    """Where `peaks` lie among the bands' `positions`: the top of a parabola through three bands."""
    before, at, after = (spectrum[peaks + step] for step in (-1, 0, 1))
    curvature = before - 2 * at + after
    shift = (before - after) / (2 * np.where(curvature < 0, curvature, np.inf))
    return np.interp(peaks + shift, np.arange(len(positions)), positions)


def half_maximum(spectrum: Floats, peak: int) -> tuple[float, float]:
    """Where the spectrum falls to half of its height at `peak`, or ends, on either side."""
    from scipy.signal import peak_widths

    limits = spectrum[[peak]].astype(float), np.array([0]), np.array([len(spectrum) - 1])
    _, _, left, right = peak_widths(spectrum, [peak], prominence_data=limits)
    return float(left[0]), float(right[0])


def dips_between(spectrum: Floats, peaks: NDArray[np.intp]) -> bool:
    """Whether each two neighbouring peaks meet Rayleigh's criterion."""
    return all(
        spectrum[left:right].min() <= _DIP * min(spectrum[left], spectrum[right])
        for left, right in pairwise(peaks)
    )


def smallest_resolved(spacing: Floats, resolved: Flags) -> float:
    """The smallest spacing from which on at least half of the pairs are resolved; NaN if there is none."""
    smallest = np.nan
    for value in np.unique(spacing[spacing > 0])[::-1]:
        if resolved[spacing == value].mean() < _RESOLVED_SHARE:
            break
        smallest = value
    return float(smallest)


def spacing_deviation(
    instrument: Instrument,
    centre: Floats,
    spacing: float,
    width: float,
    snr_db: float,
    reference: SnrReference,
) -> Floats:
    """The least standard deviation of an unbiased estimate of the spacing, for each centre.

    The lines' shape is known; their places and heights are not.
    """
    distance, profiles = _profiles(instrument.bands, centre, np.full(len(centre), spacing), width)
    slopes = profiles * 8 * np.log(2) * distance / width**2
    jacobian = np.concatenate([slopes, profiles], axis=1) @ (whitening(instrument) @ instrument.response).T
    # The pseudo-inverse of the Jacobian keeps the digits that inverting the Fisher matrix would lose.
    sensitivity = np.array([-1, 1, 0, 0]) @ np.linalg.pinv(jacobian, 1e-14).swapaxes(1, 2)
    return np.linalg.norm(sensitivity, axis=1) * noise_std(
        instrument, profiles.sum(axis=1), snr_db, reference
    )


def cramer_rao_limit(
    instrument: Instrument, centre: Floats, width: float, snr_db: float, reference: SnrReference
) -> float:
    """The spacing that equals its own median Cramér-Rao deviation; NaN if no spacing does."""
    if np.isinf(snr_db):
        return 0.0
    for spacing in np.geomspace(0.02, instrument.bands / 4, 160):
        if np.median(spacing_deviation(instrument, centre, spacing, width, snr_db, reference)) <= spacing:
            return float(spacing)
    return np.nan
