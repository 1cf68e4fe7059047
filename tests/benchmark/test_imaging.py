"""Tasks on scenes: their readings, their baselines, SSIM, and an outside method's answers."""

import numpy as np
import pytest
import yaml

import prismless as pl
from prismless.analysis.metrics import structural_similarity
from prismless.arrays.axis import SpectralAxis
from prismless.benchmark import scenes, spatial
from prismless.benchmark.config_files import config_file, load_config
from prismless.benchmark.job import Skipped
from prismless.datasets.scenes import dead_leaves, load_scene, paints

NM = np.linspace(8000, 12000, 12)
RESPONSE = 0.2 + np.exp(-(((NM - np.linspace(8200, 11800, 6)[:, None]) / 600) ** 2))
CUBE = pl.Instrument(RESPONSE, wavelength=NM)
MOSAIC = CUBE.replace(mosaic=np.arange(6).reshape(2, 3))
LIBRARY = paints(CUBE.axis, 50, np.random.default_rng(0))
SCENE = dead_leaves(LIBRARY, (300, 300), np.random.default_rng(1))[:48, :48].astype(float)


def test_all_pixels_of_a_scene_have_the_stated_noise():
    clean = SCENE @ RESPONSE.T
    noise = scenes.image_readings(CUBE, SCENE, 20, np.random.default_rng(0)) - clean
    bright = clean.sum(axis=-1) > np.median(clean.sum(axis=-1))
    for part in (bright, ~bright):
        assert noise[part].std() == pytest.approx(0.1 * np.sqrt(np.mean(clean**2)), rel=0.04)


@pytest.mark.parametrize("name", ["bilinear", "ppid"])
def test_interpolation_is_exact_on_a_ramp_of_one_colour(name):
    ramp = np.linspace(1, 2, 30)[:, None, None] * np.ones((30, 30, 1)) * LIBRARY[0]
    readings = scenes.image_readings(MOSAIC, ramp, np.inf, np.random.default_rng(0))
    found = spatial.BASELINES[name].run(readings, MOSAIC.mosaic, 0)
    np.testing.assert_allclose(found[6:-6, 6:-6], (ramp @ RESPONSE.T)[6:-6, 6:-6], rtol=5e-3)


@pytest.mark.parametrize(
    "camera, ways", [(CUBE, ["gaussian", "nlm"]), (MOSAIC, ["gaussian", "bilinear", "ppid"])]
)
def test_tuned_baselines_beat_each_pixel_alone(camera, ways):
    model = pl.fit("wiener", camera, LIBRARY)
    readings = scenes.image_readings(camera, SCENE, 25, np.random.default_rng(0))

    def error(way):
        answer = scenes.answering(model, way, LIBRARY, readings, 25, np.random.default_rng(0))
        misses = np.linalg.norm(answer(readings)["spectrum"].values - SCENE, axis=-1)
        return np.mean(misses / np.linalg.norm(SCENE, axis=-1))

    assert max(map(error, ways)) < error("per_pixel")
    with pytest.raises(Skipped, match="is not for"):
        error("ppid" if camera is CUBE else "nlm")


def test_ssim_agrees_with_its_definition_on_one_window():
    first, second = np.random.default_rng(0).uniform(size=(2, 7, 7, 1))
    (a, b), cov, peak = (first.mean(), second.mean()), np.cov(first.ravel(), second.ravel()), first.max()
    c1, c2 = (0.01 * peak) ** 2, (0.03 * peak) ** 2
    expected = (2 * a * b + c1) * (2 * cov[0, 1] + c2) / ((a * a + b * b + c1) * (np.trace(cov) + c2))
    assert structural_similarity(first, second) == pytest.approx(expected)


def test_an_outside_method_gets_frames_and_is_scored_on_the_scene(tmp_path):
    CUBE.save(tmp_path / "camera.nc")
    config = {
        "error": "relative_l2",
        "instruments": {"camera": {"path": "camera.nc", "mosaic": "2x3"}},
        "datasets": {"plume": {"kind": "thermal_lines", "count": 30, "scenes": ["gas_plume"], "side": 20}},
        "cases": [{"instruments": ["camera"], "datasets": ["plume"], "methods": ["pinv"], "snr_db": [30]}],
    }
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(config))
    suite = pl.Benchmark(tmp_path / "mine.yaml")
    (fold,) = suite.folds()
    assert fold.test_readings.shape == (1, 20, 20) and len(fold.spectra) == 30
    assert fold.instrument.mosaic.shape == (2, 3)
    scores = suite.results({fold.key: 1.1 * load_scene("gas_plume", CUBE.axis, 20)[None]}).scores.iloc[0]
    assert scores["relative_l2"] == pytest.approx(0.1) and 0.98 < scores["ssim"] < 1


def test_the_real_scenes_load(data_dir):
    for spec in load_config(config_file("imaging")).datasets.values():
        for name in set(spec.scenes) - {"gas_plume"}:
            scene = load_scene(name, SpectralAxis(np.arange(600.0, 701, 20)), 32)
            assert scene.shape == (32, 32, 6) and 0.01 < scene.mean() < 1
