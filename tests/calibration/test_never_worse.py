"""A calibration is judged on other light than its own: another kind, and the same 20 times dimmer.

`PRISMLESS_CASES=300 pytest tests/calibration/test_never_worse.py` runs the whole set.
"""

import os
import warnings
from functools import cache

import numpy as np
import pytest

import prismless as pl
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.profiles import gaussian
from prismless.arrays.rows import rms

AXIS = SpectralAxis(np.arange(500.0, 850.0, 5.0))
NM, SNR_DB, DIMMER = AXIS.nm, 50, 20
COUNTS = (1, 2, 3, 6, 12, 24, 40, 100)
ERRORS = ("gain", "shift", "channel_shift", "width", "curve", "dark", "scales", "entries")
KINDS = ("smooth", "leds", "mixed_lines")
# Four have one or two lamps and a bent response, which then passes for a change of scale or of gains.
KNOWN_MISSES = {25, 53, 58, 62, 113, 133, 162, 184, 239}


@cache
def device(name):
    if name == "film":
        return pl.instruments.thin_film(filters=24, axis=AXIS, rounds=0).replace(physics=None)
    channels, width = {"narrow": (48, 15), "broad": (9, 50), "wide": (16, 90)}[name]
    return pl.Instrument(gaussian((NM - np.linspace(515, 830, channels)[:, None]) / width), wavelength=NM)


def light(kind, count, rng):
    if kind == "mixed_lines":
        return pl.datasets.load(kind, AXIS, count, seed=int(rng.integers(1000))).spectrum.values
    if kind == "leds":
        return rng.uniform(0, 1, (count, 8)) ** 2 @ gaussian((NM - np.linspace(520, 820, 8)[:, None]) / 35)
    bumps = gaussian((NM - rng.uniform(450, 900, (count, 4, 1))) / rng.uniform(80, 250, (count, 4, 1)))
    return np.einsum("sk,skb->sb", rng.uniform(0.1, 0.6, (count, 4)), bumps)


def faulty_sensor(given, errors, full_scale, rng):
    """A function from spectra to readings. Rows are moved by interpolation, and not by the Device."""

    def each(name, std):
        return rng.normal(0, std, (given.channels, 1)) * (name in errors)

    centres = (given.response**2 @ NM / np.sum(given.response**2, axis=1))[:, None]
    shifts = each("channel_shift", rng.uniform(0.5, 3)) + rng.uniform(-2, 2) * ("shift" in errors)
    places = centres + (NM - shifts - centres) / (1 + each("width", 0.04))
    response = np.array([np.interp(at, NM, row) for at, row in zip(places, given.response, strict=True)])
    response *= 1 + each("gain", rng.uniform(0.01, 0.08))
    response *= 1 + rng.normal(0, 0.02, response.shape) * ("entries" in errors)
    dark = full_scale * (0.02 * ("dark" in errors) + each("dark", 0.005)[:, 0])

    def read(spectra):
        signal = spectra @ response.T
        signal = signal / (1 + signal / full_scale / 9 * ("curve" in errors))
        return signal + dark + rng.normal(size=signal.shape) * rms(signal)[:, None] * 10 ** (-SNR_DB / 20)

    return read


def case(seed):
    """What was drawn, and for each test light the error with the calibration and that without."""
    rng = np.random.default_rng(seed)
    name, count = rng.choice(["narrow", "broad", "wide", "film"]), rng.choice(COUNTS)
    own, other = rng.choice(KINDS, 2, replace=False)
    errors = sorted(map(str, rng.choice(ERRORS, rng.choice([0, 1, 1, 1, 2, 4]), replace=False)))
    given, has_matrix = device(name), rng.random() < 0.7
    spectra, same = np.split(light(own, count + 160, rng), [count])
    read = faulty_sensor(given, errors, given.measure(same).max(), rng)
    readings = read(spectra)
    # The median reference defines the unit of the spectra, so its scale is no error.
    scales = rng.normal(0, 0.1, (count, 1)) * ("scales" in errors)
    references = spectra * np.exp(scales - np.median(scales))
    dark = 0 if "dark" not in errors and rng.random() < 0.5 else None
    with warnings.catch_warnings(action="ignore", category=pl.InputWarning):
        if has_matrix:
            fitted = pl.calibrate(given, references, readings, dark=dark)
        else:
            model = pl.fit("auto", None, references, readings, dark=dark, wavelength=NM, effort=0.2)
            fitted = model.instrument
    results = {}
    for label, examples in (("other", light(other, 160, rng)), ("dim", same / DIMMER)):
        library, truth = examples[40:], examples[:40]
        seen = read(truth)
        if has_matrix:
            models = (pl.fit("wiener", each, library, snr_db=SNR_DB) for each in (fitted, given))
            found = [each.reconstruct(seen)["spectrum"].values for each in models]
        else:
            found = [
                model.reconstruct(seen)["spectrum"].values,
                seen @ np.linalg.lstsq(readings, references)[0],
            ]
        results[label] = [np.mean(rms(each - truth) / rms(truth)) for each in found]
    return f"{name}, {count} {own}, {errors}, dark={dark}: {pl.instruments.describe(fitted)}", results


def seeds():
    missed = pytest.mark.xfail(reason="a known miss: see the limits in docs/calibration.md")
    count = int(os.environ.get("PRISMLESS_CASES", 24))
    return [pytest.param(seed, marks=[missed] * (seed in KNOWN_MISSES)) for seed in range(count)]


@pytest.mark.parametrize("seed", seeds())
def test_calibrating_is_never_a_tenth_worse_than_not_or_than_least_squares(seed):
    drawn, results = case(seed)
    for label, (after, before) in results.items():
        assert after < 1.1 * before, f"on {label} light; {drawn}"


@pytest.mark.parametrize(("name", "count"), [("narrow", 18), ("narrow", 32), ("film", 18)])
def test_few_mixtures_without_a_matrix_do_not_understate_the_noise_of_later_readings(name, count):
    rng, given = np.random.default_rng(count), device(name)
    taught, later = np.split(light("leds", count + 60, rng), [count])
    read = faulty_sensor(given, [], 1, rng)
    readings = read(taught)
    model = pl.fit("auto", None, taught, readings, wavelength=NM, effort=0.2)
    seen = read(later)
    result, least_squares = model.reconstruct(seen), seen @ np.linalg.lstsq(readings, taught)[0]
    assert result["misfit"].mean() < 0.1
    assert rms(result["spectrum"].values - later).mean() < 1.1 * rms(least_squares - later).mean()


@pytest.mark.parametrize("seed", range(3))
def test_two_lamps_of_similar_counts_show_a_bent_response_and_not_stray_light(seed):
    rng, given = np.random.default_rng(seed), device("film")
    lamps = light("leds", 2, rng)
    lamps /= given.measure(lamps).mean(axis=1, keepdims=True) * [[1], [1.1]]
    readings = faulty_sensor(given, ["curve"], given.measure(lamps).max(), rng)(lamps)
    fitted = pl.calibrate(given, lamps, readings, dark=0)
    # The sensor bends by a tenth, and under half of that may end up in the matrix.
    assert np.linalg.norm(fitted.response - given.response) < 0.05 * np.linalg.norm(given.response)


_ONE_FRAME = pytest.mark.xfail(reason="one unit's gains happen to look like a shift of 1 nm")


@pytest.mark.parametrize("frames", [pytest.param(1, marks=_ONE_FRAME), 8])
def test_one_lamp_repairs_gains_of_similar_channels_and_does_not_take_them_for_a_curve(frames):
    lamp = gaussian((NM / NM.max() - 1.2) / 0.8)
    given = pl.instruments.thin_film(filters=64, axis=AXIS, rounds=0).replace(physics=None)
    for rng in map(np.random.default_rng, range(8)):
        true = given.response * rng.normal(1, 0.03, (given.channels, 1))
        readings = true @ lamp * rng.normal(1, 10 ** (-SNR_DB / 20), (frames, given.channels))
        fitted = pl.calibrate(given, lamp, readings)
        # A smooth lamp hardly shows a shift, so not all of the error can go.
        assert np.linalg.norm(fitted.response - true) < 0.015 * np.linalg.norm(true)
