"""`reconstruct_image`, against the scenes that its readings were made from."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
import xarray as xr

import prismless as pl
from prismless.datasets.scenes import dead_leaves, mosaic_frame
from prismless.images.denoising import denoise, filled
from prismless.images.frames import tiles_of
from prismless.images.noise import Noise
from prismless.model import imaging

NM = np.linspace(400, 700, 21)
TILE = np.arange(9).reshape(3, 3)
SHAPE = (90, 102)


def smooth_spectra(count, seed):
    orders = np.arange(1, 7)
    amplitudes = np.random.default_rng(seed).normal(size=(count, 6)) / orders**1.5
    return np.exp(0.8 * amplitudes @ np.cos(np.pi * np.outer(orders, np.linspace(0, 1, len(NM)))))


RESPONSE = 0.1 + np.exp(-(((NM - np.linspace(410, 690, 9)[:, None]) / 45) ** 2))
SCENE = dead_leaves(smooth_spectra(12, 1), (300, 340), np.random.default_rng(0))[: SHAPE[0], : SHAPE[1]]
CLEAN = SCENE @ RESPONSE.T


def noisy(clean, snr_db=25):
    std = np.sqrt(np.mean(clean**2)) * 10 ** (-snr_db / 20)
    return clean + std * np.random.default_rng(2).normal(size=clean.shape)


def frame_of(cube, tile=TILE):
    return mosaic_frame(cube, tile)


def error(spectra, truth=SCENE):
    return np.mean(np.linalg.norm(np.asarray(spectra) - truth, axis=-1) / np.linalg.norm(truth, axis=-1))


def with_mosaic(model, tile=TILE):
    return replace(model, instrument=model.instrument.replace(mosaic=tile))


@pytest.fixture(scope="module")
def model():
    return pl.fit("gp", pl.Instrument(RESPONSE, wavelength=NM), spectra=smooth_spectra(100, 0))


@pytest.fixture(scope="module")
def result(model):
    return model.reconstruct_image(noisy(CLEAN))


def test_neighbours_lower_the_error_and_intervals_cover(model, result):
    some = np.s_[::5, ::5]
    alone = model.reconstruct(noisy(CLEAN)[some])
    assert result["spectrum"].dims == ("y", "x", "band")
    assert error(result["spectrum"][some], SCENE[some]) < 0.6 * error(alone["spectrum"], SCENE[some])
    assert 0.9 < ((result["lower"] <= SCENE) & (result["upper"] >= SCENE)).mean() < 0.99
    assert result["converged"].all()


def test_shuffled_pixels_are_no_worse_than_each_alone(model):
    truth = smooth_spectra(100, 0)[np.random.default_rng(0).integers(100, size=(40, 40))]
    readings = noisy(truth @ RESPONSE.T, 35)
    shared = model.reconstruct_image(readings)["spectrum"][::4, ::4]
    alone = model.reconstruct(readings[::4, ::4])["spectrum"]
    assert error(shared, truth[::4, ::4]) < 1.05 * error(alone, truth[::4, ::4])


def test_a_small_target_of_a_new_material_keeps_its_contrast(model, result):
    truth, target = SCENE.copy(), np.s_[40:43, 50:53]
    truth[target] *= 1 + 0.3 * np.exp(-(((NM - 560) / 40) ** 2))
    found, without = (model.reconstruct_image(noisy(each @ RESPONSE.T, 35)) for each in (truth, SCENE))
    change, contrast = (found - without.drop_vars(["converged", "misfit"]))["spectrum"], truth - SCENE
    assert np.sum(change.values[target] * contrast[target]) > 0.8 * np.sum(contrast**2)


@pytest.mark.parametrize("constant, shot", [(0.004, 0), (0.0005, 0.004)])
def test_the_noise_is_found(constant, shot):
    clean = CLEAN / CLEAN.mean()
    variance = constant + shot * clean
    found = Noise.of([clean + np.sqrt(variance) * np.random.default_rng(0).normal(size=clean.shape)])
    ratio = found.variance(clean, np.sqrt(np.mean(clean**2, axis=-1, keepdims=True))) / variance
    assert 0.8 < np.quantile(ratio, 0.1) <= np.quantile(ratio, 0.9) < 1.25


def test_noise_alone_leaves_a_flat_image():
    noise = np.random.default_rng(0).normal(size=(67, 70, 20)).astype(np.float32)
    clean, _ = denoise(5 + noise, np.ones((67, 70, 1), np.float32))
    assert np.sqrt(np.mean((clean - 5) ** 2)) < 0.05


def test_a_missing_value_follows_from_the_other_channels():
    missing = np.random.default_rng(0).uniform(size=CLEAN.shape) < 0.01
    guesses = filled(np.where(missing, np.nan, CLEAN).astype(np.float32), missing)
    assert np.mean(np.abs(guesses / CLEAN - 1)[missing]) < 0.02


def test_lost_and_clipped_values_are_flagged_and_spoil_nothing(model, result):
    readings = noisy(CLEAN)
    limit = np.quantile(readings, 0.998)
    readings = np.minimum(readings, limit)
    readings[10, 10], readings[30, 30, 2], readings[50, 50], readings[..., 4] = np.nan, np.nan, 0, 0
    mask = np.zeros(readings.shape, bool)
    mask[50, 50] = mask[..., 4] = True
    found = model.reconstruct_image(readings, saturation=limit, mask=mask)
    assert np.argwhere(~found["converged"].values).tolist() == [[10, 10], [30, 30], [50, 50]]
    lost = found["spectrum"].isnull().any("band").values
    assert np.argwhere(lost).tolist() == [[10, 10], [50, 50]]
    np.testing.assert_array_equal(found["saturated"], (readings >= limit).sum(axis=-1))
    assert error(found["spectrum"].values[~lost], SCENE[~lost]) < 1.2 * error(result["spectrum"])


@pytest.mark.parametrize("is_mosaic", [False, True])
def test_dark_image_exposure_and_units_change_nothing(model, is_mosaic):
    model, readings = (with_mosaic(model), frame_of(noisy(CLEAN))) if is_mosaic else (model, noisy(CLEAN))
    dark = np.random.default_rng(0).uniform(1, 2, readings.shape) * 1e-20
    plain = model.reconstruct_image(readings)["spectrum"].values
    found = model.reconstruct_image(4e-20 * readings + dark, dark=dark, exposure=4)["spectrum"].values
    assert error(found.astype(float) * 1e20, plain) < 0.01


@pytest.mark.parametrize("is_mosaic", [False, True])
def test_a_white_image_removes_uneven_light(model, is_mosaic):
    light = np.linspace(1, 0.4, SHAPE[1])[:, None] * np.linspace(0.7, 1, len(NM)) * np.ones((SHAPE[0], 1, 1))
    readings, white = noisy(SCENE * light @ RESPONSE.T, 40), noisy(light @ RESPONSE.T, 45)
    if is_mosaic:
        model, readings, white = with_mosaic(model), frame_of(readings), frame_of(white)
    found = model.reconstruct_image(readings, reference=white)
    assert error(found["spectrum"]) < (0.12 if is_mosaic else 0.05)


@pytest.mark.parametrize("is_mosaic", [False, True])
def test_parts_leave_no_seam_and_lazy_images_stay_lazy(model, monkeypatch, is_mosaic):
    model, readings = (with_mosaic(model), frame_of(noisy(CLEAN))) if is_mosaic else (model, noisy(CLEAN))
    std = np.std(noisy(CLEAN) - CLEAN)
    whole = model.reconstruct_image(readings, std)["spectrum"].values
    monkeypatch.setattr(imaging, "_LARGEST_PART", 20 if is_mosaic else 60)
    parts = model.reconstruct_image(readings, std)["spectrum"].values
    lazy = model.reconstruct_image(da.from_array(readings, chunks=25), std)["spectrum"]
    assert len(lazy.chunks[0]) == len(lazy.chunks[1]) == 2
    np.testing.assert_allclose(lazy, parts, rtol=1e-4, atol=1e-5)
    cut = lazy.chunks[1][0]
    assert error(parts) < 1.05 * error(whole)
    steps = [np.abs(np.diff(each[:, cut - 1 : cut + 1], axis=1)).mean() for each in (parts, whole)]
    assert steps[0] < 1.1 * steps[1]


@pytest.mark.parametrize("tile", [TILE, np.array([[0, 4, 1, 4, 2], [4, 3, 5, 6, 7], [8, 4, 0, 4, 8]])])
def test_a_mosaic_beats_one_spectrum_for_each_tile(model, tile):
    camera, frame = with_mosaic(model, tile), frame_of(noisy(CLEAN, 35), tile)[:89, :101]
    found = camera.reconstruct_image(frame)
    assert found["spectrum"].shape == (89, 101, len(NM))
    by_tile = model.reconstruct(tiles_of(camera.instrument, frame))["spectrum"].values
    blocky = by_tile.repeat(tile.shape[0], axis=0).repeat(tile.shape[1], axis=1)
    truth, inside = SCENE[:87, :100, :][:, : blocky.shape[1]], np.s_[:87, : blocky.shape[1]]
    assert error(found["spectrum"][inside], truth) < 0.6 * error(blocky, truth)


def test_a_mosaic_flags_its_lost_pixels_and_fails_where_all_are_clipped(model):
    frame = frame_of(noisy(CLEAN, 35))
    near, whole = np.s_[15:25, 15:25], with_mosaic(model).reconstruct_image(frame)
    frame[20, 20], frame[60:72, 60:72] = np.nan, 1e3
    found = with_mosaic(model).reconstruct_image(frame, saturation=1e3)
    assert found["converged"].sum() == frame.size - 1 - 144 and found["saturated"].sum() == 144
    assert found["spectrum"][60:72, 60:72].isnull().all()
    assert error(found["spectrum"][near], SCENE[near]) < 1.1 * error(whole["spectrum"][near], SCENE[near])


def test_a_mosaic_ignores_a_masked_channel_and_dead_pixels(model):
    frame, camera = frame_of(noisy(CLEAN, 35)), with_mosaic(model)
    whole = error(camera.reconstruct_image(frame)["spectrum"])
    dead = np.random.default_rng(0).uniform(size=SHAPE) < 0.01
    assert error(camera.reconstruct_image(frame * ~dead, mask=dead)["spectrum"]) < 1.15 * whole
    frame[1::3, 1::3] = 0
    assert error(camera.reconstruct_image(frame, mask=np.arange(9) == 4)["spectrum"]) < 1.4 * whole


def test_a_colour_camera_with_a_bayer_mosaic():
    camera = pl.Instrument(RESPONSE[[7, 4, 1]], wavelength=NM, mosaic=[[0, 1], [1, 2]])
    clean = camera.measure(SCENE)
    found = pl.fit("pinv", camera).reconstruct_image(frame_of(noisy(clean, 40), camera.mosaic))
    assert error(camera.measure(found["spectrum"].values), clean) < 0.04


def test_the_mosaic_is_stored_with_the_model(model, tmp_path):
    with_mosaic(model).save(tmp_path / "camera.nc")
    np.testing.assert_array_equal(pl.load(tmp_path / "camera.nc").instrument.mosaic, TILE)


@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (9, 9)])
def test_a_small_image_is_as_good_as_its_pixels(model, shape):
    part = np.s_[: shape[0], : shape[1]]
    readings = noisy(CLEAN, 35)[part]
    alone = model.reconstruct(readings)["spectrum"]
    assert error(model.reconstruct_image(readings)["spectrum"], SCENE[part]) < 1.01 * error(
        alone, SCENE[part]
    )


@pytest.mark.parametrize("level", [0.0, 1.0])
def test_an_image_without_noise_or_detail(model, level):
    readings = level * np.broadcast_to(CLEAN[0, 0], (40, 40, 9))
    alone = model.reconstruct(readings[0, 0])["spectrum"].values
    assert np.abs(model.reconstruct_image(readings)["spectrum"] - alone).max() < 0.01 * SCENE[0, 0].max()
    assert np.abs(with_mosaic(model).reconstruct_image(frame_of(readings))["spectrum"] - alone).max() < 0.02


def test_labels_pass_through_and_a_linear_method_gains_too():
    model = pl.fit("wiener", pl.Instrument(RESPONSE, wavelength=NM), spectra=smooth_spectra(100, 0))
    coords = {"line": 2.0 * np.arange(SHAPE[0])}
    readings = xr.DataArray(noisy(CLEAN), coords, ("line", "x", "channel")).transpose("channel", ...)
    found = model.reconstruct_image(readings)
    np.testing.assert_array_equal(found["line"], coords["line"])
    assert error(found["spectrum"]) < 0.7 * error(model.reconstruct(readings)["spectrum"])


def test_wrong_shapes_are_refused(model):
    with pytest.raises(pl.InputError, match="give the instrument its mosaic"):
        model.reconstruct_image(np.ones((20, 20)))
    with pytest.raises(pl.InputError, match="frames one at a time"):
        with_mosaic(model).reconstruct_image(np.ones((2, 20, 20)))
    with pytest.raises(pl.InputError, match="each of the channels 0 to 8"):
        with_mosaic(model, TILE + 1)
