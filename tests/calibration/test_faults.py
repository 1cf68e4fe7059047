"""Errors of real sensors, and input that used to give a wrong result without a word."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import least_squares

import prismless as pl
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.profiles import gaussian
from prismless.arrays.rows import rms
from prismless.calibration.from_pairs import calibration
from prismless.calibration.record import Record
from prismless.files.cameras import on_bands
from prismless.files.library import cut_to
from prismless.instruments import combine, describe, from_scan
from prismless.instruments.matrix_error import MatrixError
from prismless.instruments.raw import Raw
from prismless.instruments.response_curve import ResponseCurve

RNG = np.random.default_rng
NM, CENTRES = np.arange(400.0, 760, 4), np.linspace(415, 740, 9)[:, None]
GIVEN = pl.Instrument(100 * gaussian((NM - CENTRES) / 40), wavelength=NM)
LAMPS = np.array([gaussian((NM - 900) / 600), gaussian((NM - 450) / 25) + gaussian((NM - 580) / 130)])


def surfaces(count, rng):
    bumps = gaussian((NM - rng.uniform(380, 780, (count, 4, 1))) / rng.uniform(70, 200, (count, 4, 1)))
    return np.einsum("sk,skb->sb", rng.uniform(0.05, 0.6, (count, 4)), bumps)


LIBRARY, TEST = np.split(surfaces(240, RNG(0)), [200])
FULL_SCALE = GIVEN.measure(LIBRARY).max()


def noisy(signal, rng):
    return signal + 0.003 * rms(signal)[:, None] * rng.standard_normal(signal.shape)


def compressed(signal):
    """A tenth too low at full scale. No polynomial of three terms is exactly its inverse."""
    return signal * np.exp(np.log(0.9) * signal / FULL_SCALE)


def error(instrument, readings, truth=TEST):
    found = pl.fit("wiener", instrument, LIBRARY, snr_db=50).reconstruct(readings)["spectrum"].values
    return np.mean(rms(found - truth) / rms(truth))


def with_errors(normals):
    """The device with shifts of 3 nm and gain errors of 8%, times these (18,) numbers."""
    shifts, gains = normals.reshape(2, 9, 1)
    return GIVEN.replace(response=gaussian((NM - CENTRES - 3 * shifts) / 40) * (100 + 8 * gains))


def best_possible(readings):
    """The fit of someone who knows the kind of the errors, their sizes and the noise."""

    def residuals(normals):
        misfit = (with_errors(normals).measure(LAMPS) - readings) / (0.003 * rms(readings)[:, None])
        return np.append(misfit, normals)

    return with_errors(least_squares(residuals, np.zeros(18)).x)


@pytest.mark.parametrize("dark", [0, None])
def test_two_lamps_find_each_channels_gain_and_shift_and_no_dark_level(dark):
    errors = []
    for rng in map(RNG, range(8)):
        true = with_errors(rng.standard_normal(18))
        readings, dim = noisy(true.measure(LAMPS), rng), noisy(true.measure(TEST / 20), rng)
        fitted = pl.calibrate(GIVEN, LAMPS, readings, dark=dark)
        assert not fitted.background.any()
        errors.append([error(each, dim, TEST / 20) for each in (fitted, best_possible(readings), GIVEN)])
    after, best, before = np.mean(errors, axis=0)
    assert after < 1.3 * best < before / 2


@pytest.mark.parametrize("given", [GIVEN, None])
def test_pairs_give_the_response_curve_and_a_model_applies_it(given, tmp_path):
    spectra, bands = LIBRARY[:40], {} if given else {"wavelength": NM}
    signal, test = noisy(GIVEN.measure(spectra), RNG(1)), noisy(GIVEN.measure(TEST), RNG(2))
    linear = pl.calibrate(given, spectra, signal, dark=0, **bands)
    pl.calibrate(given, spectra, compressed(signal) + 50, dark=50, **bands).save(tmp_path / "bent.nc")
    bent = pl.Instrument.load(tmp_path / "bent.nc")
    assert linear.sensor.curve is None and "response curve" in describe(bent)
    assert error(bent, compressed(test) + 50) < 1.15 * error(linear, test)
    np.testing.assert_allclose(bent.sensor.curve.linear(compressed(signal)), signal, rtol=0.01)


def test_one_light_at_several_exposures_gives_the_curve_and_the_dark_level():
    times = np.array([0.1, 0.2, 0.4, 0.6, 0.8, 1.0])
    lamp = LAMPS[1] * FULL_SCALE / GIVEN.measure(LAMPS[1]).max()
    counts = compressed(noisy(GIVEN.measure(lamp) * times[:, None], RNG(0))) + 40
    for dark in (40, None):
        fitted = pl.calibrate(GIVEN, lamp, counts, dark=dark, exposure=times)
        np.testing.assert_allclose(fitted.measure(TEST), compressed(GIVEN.measure(TEST)) + 40, rtol=0.02)
        np.testing.assert_allclose(fitted.sensor.dark, 40, atol=2)


@pytest.mark.parametrize("times", [10, np.resize([5, 10], 40), None], ids=["one exposure", "two", "unstated"])
@pytest.mark.parametrize("bend", [0, 0.1])
def test_a_fitted_dark_level_holds_at_any_exposure(times, bend):
    rng, curve = RNG(0), ResponseCurve(terms=(bend,), full_scale=3000)
    device = pl.Instrument(100 * rng.random((12, 5)), wavelength=NM[:5])
    spectra, dark = rng.random((40, 5)) * rng.uniform(0.05, 1, (40, 1)), rng.uniform(80, 120, 12)

    def counts(times):
        return dark + curve.counts(np.reshape(times, (-1, 1)) * device.measure(spectra))

    readings = counts(10 if times is None else times) + rng.normal(0, 0.5, (40, 12))
    model = pl.fit("pinv", device, spectra, readings, exposure=times, cutoff=1e-9)
    np.testing.assert_allclose(model.instrument.sensor.dark[0], dark, atol=1)
    for time in (10, 5, 2):
        exposure = {"gain": time / 10} if times is None else time
        found = model.reconstruct(counts(time), exposure=exposure)["spectrum"].values
        assert np.linalg.norm(found - spectra) < 0.004 * np.linalg.norm(spectra)


def test_a_matrix_keeps_its_error_on_fewer_bands():
    repeats = [
        GIVEN.replace(response=GIVEN.response * RNG(n).normal(1, 0.02, (9, len(NM)))) for n in range(5)
    ]
    whole = pl.instruments.combine(repeats)
    coarse, cut = on_bands(whole, f"{NM[0]}:{NM[-1]}:20"), cut_to(whole, SpectralAxis(NM[:50]))
    for fewer, light in ((coarse, np.ones(len(NM))), (cut, 1.0 * (NM[49] >= NM))):
        light = light * (fewer.axis.values[-1] >= NM)
        found = fewer.entry_error.variance(fewer.response, np.ones((1, fewer.bands)))
        np.testing.assert_allclose(found, whole.entry_error.variance(whole.response, light[None]))


def test_a_curve_that_nothing_checks_is_not_used_and_does_not_change_the_scale():
    lamp = LAMPS[1] * FULL_SCALE / GIVEN.measure(LAMPS[1]).max()
    fitted = pl.calibrate(
        GIVEN, lamp, compressed(noisy(GIVEN.measure(np.tile(lamp, (8, 1))), RNG(0))), dark=0
    )
    assert fitted.sensor.curve is None and "several exposures" in describe(fitted)
    np.testing.assert_allclose(fitted.response, GIVEN.response, rtol=0.01)


def test_a_second_curve_adds_to_the_first_and_both_can_be_inverted():
    first, second = (
        ResponseCurve(terms=terms, full_scale=100) for terms in ((0.9, 0.6, 0), (-0.02, 0.01, 0))
    )
    counts = np.linspace(-10, 130, 29)
    np.testing.assert_allclose(first.counts(first.linear(counts)), counts, atol=1e-4)
    mild = ResponseCurve(terms=(0.1, 0, 0), full_scale=100)
    np.testing.assert_allclose(
        second.after(mild).linear(counts), second.linear(mild.linear(counts)), rtol=3e-3
    )


@pytest.mark.parametrize("spectra", [LAMPS[[1] * 8], LIBRARY[:20]])
def test_clipped_values_are_left_out_and_then_predicted(spectra):
    true = GIVEN.replace(response=GIVEN.response * RNG(0).normal(1, 0.02, (9, 1)))
    signal = noisy(true.measure(spectra), RNG(1))
    limit = np.quantile(signal, 0.78 if len(spectra) == 8 else 0.97)
    found = calibration(GIVEN, spectra, signal.clip(max=limit), raw=Raw(0, None, limit))
    assert found.instrument.sensor.curve is None
    np.testing.assert_allclose(found.readings, signal, rtol=0.05)
    assert np.abs(found.instrument.response.sum(axis=1) / true.response.sum(axis=1) - 1).max() < 0.04


def test_only_a_scale_that_is_clearly_a_pairs_own_changes_its_reference():
    readings, rng = noisy(GIVEN.measure(LIBRARY), RNG(0)), RNG(1)
    colour = readings[:, :4].sum(axis=1) / readings.sum(axis=1)
    for logs, changed in (
        (rng.normal(0, 0.02, 200), False),
        (colour, False),
        (rng.normal(0, 0.2, 200), True),
    ):
        references = LIBRARY * np.exp(logs)[:, None]
        assert np.array_equal(calibration(GIVEN, references, readings).spectra, references) != changed


@pytest.mark.parametrize(("channels", "count"), [(64, 24), (128, 12)])
def test_a_few_pairs_on_many_narrow_channels_do_as_well_as_least_squares(channels, count):
    response = gaussian((NM - np.linspace(405, 750, channels)[:, None]) / 8)
    spectra = pl.datasets.load("mixed_lines", GIVEN.axis, count + 30).spectrum.values
    readings = noisy(spectra @ response.T, RNG(1))
    model = pl.fit("gp", None, spectra[:count], readings[:count], wavelength=NM)
    plain = readings[count:] @ np.linalg.lstsq(readings[:count], spectra[:count])[0]
    found = model.reconstruct(readings[count:])["spectrum"].values
    assert rms(found - spectra[count:]).mean() < 1.1 * rms(plain - spectra[count:]).mean()


@pytest.mark.parametrize("factor", [2, 100])
def test_repeats_in_other_units_are_refused(factor):
    with pytest.raises(pl.InputError, match=f"matrix 3 is {factor} times matrix 1"):
        combine([GIVEN, GIVEN, GIVEN.replace(response=factor * GIVEN.response)])


def test_repeats_state_their_scatter_in_size_but_not_as_noise():
    error = MatrixError(combine([GIVEN.replace(response=each * GIVEN.response) for each in (0.95, 1, 1.05)]))
    stated = np.sqrt(error.covariance(TEST[:1])[0].diagonal()) / GIVEN.measure(TEST[0])
    np.testing.assert_allclose(stated, 0.05 * np.sqrt(4 / 3), rtol=0.02)
    assert error.level(TEST[:1]) < 1e-6 * rms(GIVEN.measure(TEST[0]))


def test_new_pairs_calibrate_again_and_the_same_ones_change_nothing():
    first = GIVEN.replace(response=GIVEN.response * RNG(0).normal(1, 0.05, (9, 1)))
    later = first.replace(response=first.response * RNG(1).normal(1, 0.03, (9, 1)))
    old, new = (noisy(each.measure(LIBRARY[:20]), RNG(2)) for each in (first, later))
    calibrated = pl.calibrate(GIVEN, LIBRARY[:20], old)
    kept, moved = (pl.fit("wiener", calibrated, LIBRARY[:20], each).instrument for each in (old, new))
    assert np.array_equal(kept.response, calibrated.response) and describe(kept) == describe(calibrated)
    np.testing.assert_allclose(moved.measure(TEST), later.measure(TEST), rtol=0.005)


def test_a_reference_that_stops_where_the_light_goes_on_is_refused(command):
    inside, names = NM <= 680, [f"F{number}" for number in range(9)]
    table = pd.DataFrame(GIVEN.response.T, pd.Index(NM, name="wavelength (nm)"), names)
    table.to_csv("response.csv")
    line = "calibrate --response response.csv --spectra lamp.csv --measurements seen.csv -o device.nc"
    for lamp, status, words in ((LAMPS[0], 2, "light beyond"), (gaussian((NM - 520) / 90), 0, "was cut")):
        pd.Series(lamp, table.index, name="lamp")[inside].to_csv("lamp.csv")
        pd.DataFrame([GIVEN.measure(lamp)], columns=names).to_csv("seen.csv", index=False)
        assert words in "".join(command(line, status))
    with pytest.raises(pl.InputError, match="light beyond"):
        pl.calibrate(GIVEN, LAMPS[0] * inside, GIVEN.measure(LAMPS[0]))


def test_shuffled_pairs_without_a_matrix_are_refused():
    with pytest.raises(pl.InputError, match="order"):
        pl.calibrate(None, LIBRARY[:40], RNG(0).permutation(GIVEN.measure(LIBRARY[:40])), wavelength=NM)


@pytest.mark.parametrize("power", [np.ones(len(NM)), np.linspace(1, 5, len(NM))])
def test_a_scan_that_holds_a_dark_level_needs_its_dark_reading(power):
    counts = GIVEN.response.T * power[:, None] + RNG(0).normal(0, 0.1, (len(NM), 9))
    from_scan(counts, wavelength=NM, power=power)
    with pytest.raises(pl.InputError, match=r"dark level of about (9\.\d|10)"):
        from_scan(counts + 10, wavelength=NM, power=power)


def test_a_scan_leaves_out_a_clipped_step_and_refuses_a_clipped_peak():
    power = np.ones(len(NM))
    power[45] = 3
    counts = GIVEN.response.T * power[:, None]
    found = from_scan(counts.clip(max=150), wavelength=NM, power=power, dark=0, saturation=150)
    np.testing.assert_allclose(found.response / 4, GIVEN.response, atol=1)
    with pytest.raises(pl.InputError, match="saturated"):
        from_scan(counts.clip(max=80), wavelength=NM, power=power, dark=0, saturation=80)


def test_the_plot_shows_what_moved():
    from prismless.report.figures.calibration import what_moved

    gains = RNG(0).normal(0, 0.05, (9, 1))
    readings = compressed(noisy(LIBRARY[:40] @ (GIVEN.response * (1 + gains)).T, RNG(1)))
    fitted = pl.calibrate(GIVEN, LIBRARY[:40], readings, dark=0)
    panels = {panel.get_title(): panel for panel in what_moved(fitted).axes}
    heights = np.array([bar.get_height() for bar in panels["Gain"].patches])
    assert np.std(heights - 100 * gains[:, 0]) < 0.3
    before, after, _ = (line.get_ydata() for line in panels["Residuals of held-out pairs"].lines)
    assert np.mean(after) < np.mean(before) / 5 and "Response curve" in panels
    assert Record.of(fitted).channels.keys() == {"gain", "before", "after"}
