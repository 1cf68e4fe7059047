"""Errors of each spectrum, and the quality of the intervals around it."""

import numpy as np

from prismless.arrays.rows import dots, rms, zeroed
from prismless.arrays.types import Floats

PSNR_CAP_DB = 100.0
_MISS_RATE = 0.05
_TINY = np.finfo(np.float64).tiny


def errors(truth: Floats, estimate: Floats) -> dict[str, Floats]:
    """Each spectrum's RMSE, PSNR against its true peak, relative L2 error and spectral angle."""
    estimate = zeroed(estimate)
    rmse, size, estimated_size = rms(estimate - truth), rms(truth), rms(estimate)
    peak = np.maximum(np.abs(truth).max(axis=1), _TINY)
    cosine = np.mean(truth * estimate, axis=1) / np.maximum(size * estimated_size, _TINY)
    return {
        "rmse": rmse,
        "psnr_db": -20 * np.log10(np.maximum(rmse / peak, 10 ** (-PSNR_CAP_DB / 20))),
        "relative_l2": rmse / np.maximum(size, _TINY),
        "angle_deg": np.degrees(np.arccos(np.clip(cosine, -1, 1))),
    }


def structural_similarity(truth: Floats, estimate: Floats) -> float:
    """The mean SSIM (Wang et al., 2004) of images (y, x, band), in 7 x 7 windows, against the true peak."""
    from scipy.ndimage import uniform_filter

    def mean(values: Floats) -> Floats:
        return uniform_filter(values, (7, 7, 1))[3:-3, 3:-3]

    first, second, peak = mean(truth), mean(estimate), np.abs(truth).max()
    squares, product = first**2 + second**2, first * second
    variances, covariance = mean(truth**2 + estimate**2) - squares, mean(truth * estimate) - product
    brightness = (2 * product + (0.01 * peak) ** 2) / (squares + (0.01 * peak) ** 2)
    floor = (0.03 * peak) ** 2 * 48 / 49  # for variances that are those of a sample
    return float(np.mean(brightness * (2 * covariance + floor) / (variances + floor)))


def free_scale(truth: Floats, estimate: Floats) -> Floats:
    """The factor, never negative, that brings each estimate closest to its truth. 0 if it is not finite."""
    estimate = zeroed(estimate)
    return np.maximum(dots(truth, estimate), 0) / np.maximum(dots(estimate, estimate), _TINY)


def r_squared(truth: Floats, estimate: Floats) -> Floats:
    """The share of each true spectrum's variance over the bands that is explained. NaN if it is flat."""
    variance = np.where(np.ptp(truth, axis=1) > 0, truth.var(axis=1), np.nan)
    return 1 - rms(zeroed(estimate) - truth) ** 2 / variance


def interval_quality(truth: Floats, estimate: Floats, lower: Floats, upper: Floats) -> dict[str, Floats]:
    """Each spectrum's coverage, width and interval score, and that score for the best constant width."""
    estimate, lower, upper = zeroed(estimate), zeroed(lower), zeroed(upper)
    # This quantile minimises the score, so the rival is told more than any method is.
    half_width = np.quantile(np.abs(estimate - truth), 1 - _MISS_RATE)
    return {
        "coverage": np.mean((lower <= truth) & (truth <= upper), axis=1),
        "width": np.mean(upper - lower, axis=1),
        "interval_score": interval_score(truth, lower, upper),
        "constant_interval_score": interval_score(truth, estimate - half_width, estimate + half_width),
    }


def interval_score(truth: Floats, lower: Floats, upper: Floats) -> Floats:
    """The width plus 40 times the distance by which the truth lies outside, averaged over bands."""
    outside = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    return np.mean(upper - lower + 2 / _MISS_RATE * outside, axis=1)
