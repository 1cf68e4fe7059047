"""A noise level for each channel, against generalised least squares."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import prismless as pl
from prismless.methods.contract import Estimate, Extra, Method

RNG = np.random.default_rng(0)
RESPONSE, NAMES = RNG.random((8, 4)), [f"F{number}" for number in range(8)]
READINGS = RNG.uniform(2, 3, (8, 4)) @ RESPONSE.T + 0.05 * RNG.standard_normal((8, 8))
# Powers of two, which the engine's half precision keeps exactly.
STDS = 2.0 ** RNG.integers(-6, 0, (8, 8))


def least_squares(**given):
    instrument = pl.Instrument(RESPONSE, wavelength=np.arange(500, 504), channel=NAMES, **given)
    return pl.fit("pinv", instrument, snr_db=np.inf, cutoff=1e-9)


def expected(reading, std, correlation=None, matrix=RESPONSE):
    weighted = np.linalg.solve(
        np.outer(std, std) * (np.eye(len(std)) if correlation is None else correlation), matrix
    )
    return np.linalg.solve(weighted.T @ matrix, weighted.T @ reading)[:4]


def test_every_way_to_give_one_value_for_each_channel():
    model, std = least_squares(), STDS[0]
    truth = np.array([expected(reading, std) for reading in READINGS])
    labelled = xr.DataArray(std, {"channel": NAMES})
    for given in (std[None], np.tile(std, (8, 1)), labelled, pd.Series(std, NAMES)):
        np.testing.assert_allclose(model.reconstruct(READINGS, given).spectrum, truth)
    frame = pd.DataFrame(READINGS, columns=NAMES)
    np.testing.assert_allclose(model.reconstruct(frame, labelled[::-1]).spectrum, truth)
    np.testing.assert_allclose(model.reconstruct(READINGS[:5], std).spectrum, truth[:5])
    np.testing.assert_allclose(model.reconstruct(READINGS[0], list(std)).spectrum, truth[0])
    np.testing.assert_allclose(model.reconstruct_arrays(READINGS, std[None])["spectrum"], truth)
    np.testing.assert_allclose(model.reconstruct_arrays(READINGS[:5], std)["spectrum"], truth[:5])


@pytest.mark.parametrize("call", ["reconstruct", "reconstruct_arrays"])
def test_a_bare_list_that_fits_the_readings_and_the_channels_is_refused(call):
    reconstruct = getattr(least_squares(), call)
    with pytest.raises(pl.InputError, match=r"\(1, 8\) for channels or \(8, 1\) for measurements"):
        reconstruct(READINGS, STDS[0])
    unweighted = READINGS @ np.linalg.pinv(RESPONSE).T
    np.testing.assert_allclose(reconstruct(READINGS, STDS[0][:, None])["spectrum"], unweighted)


def test_a_value_for_each_reading_and_channel_with_offset_correlation_and_mask():
    correlation, scale = 0.5 ** np.abs(np.subtract.outer(range(8), range(8))), RNG.uniform(1, 3, 8)
    model = least_squares(offset=True, noise_covariance=correlation * np.outer(scale, scale))
    matrix = np.column_stack([RESPONSE, np.ones(8)])[1:]
    truth = [
        expected(y[1:], std[1:], correlation[1:, 1:], matrix) for y, std in zip(READINGS, STDS, strict=True)
    ]
    mask = np.arange(8) == 0
    for readings in (READINGS, xr.DataArray(READINGS, dims=("sample", "channel")).chunk(sample=3)):
        result = model.reconstruct(readings, np.where(mask, np.nan, STDS), mask=mask)
        np.testing.assert_allclose(result.spectrum, truth)


def test_the_stated_level_reaches_the_method():

    model = pl.fit("wiener", least_squares().instrument, RNG.random((50, 4)), noise_factor=1.0)
    same = model.reconstruct(READINGS, np.full((1, 8), 0.3))
    xr.testing.assert_allclose(same, model.reconstruct(READINGS, 0.3))
    spoilt, std = READINGS + np.eye(8)[2], np.where(np.arange(8) == 2, 1e3, 1e-3)
    masked = model.reconstruct(spoilt, 1e-3, mask=np.arange(8) == 2)
    np.testing.assert_allclose(model.reconstruct(spoilt, std[None]).spectrum, masked.spectrum, rtol=1e-3)


def test_zeros_lost_values_and_bad_input():
    model, readings = least_squares(), READINGS[:3].copy()
    readings[0, 1] = np.nan
    std = np.sqrt(readings) * [[1], [0], [1]]
    std[2, 4] = 0
    result = model.reconstruct(readings, std)
    assert result.converged.values.tolist() == [False, True, True]
    assert (result.spectrum[2].values @ RESPONSE[4]) == pytest.approx(readings[2, 4], abs=1e-4)
    with pytest.raises(pl.InputError, match="finite and not negative"):
        model.reconstruct(READINGS, -STDS)
    with pytest.raises(pl.InputError, match="does not fit"):
        model.reconstruct(READINGS[:3], STDS)


def test_a_stated_error_of_the_matrix_adds_to_the_stated_noise():
    class Echo(Method):
        def solver(self, state, sensing):
            return lambda batch: Estimate(
                batch.readings @ sensing.matrix, extras={"told": Extra(batch.noise)}
            )

    # Each channel's gain is off by 4%, so a reading is too.
    model = pl.fit(
        Echo(), pl.Instrument(RESPONSE, wavelength=np.arange(500, 504), uncertainty={"gain": 0.04})
    )
    stated = 0.03 * np.sqrt(np.mean(READINGS[0] ** 2))
    assert model.reconstruct(READINGS[0], stated).told == pytest.approx(0.05)
    assert model.reconstruct(RESPONSE.sum(axis=1)).told == pytest.approx(0.04)
