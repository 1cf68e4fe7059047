import numpy as np
import pytest
import tmm

import prismless as pl
from prismless.arrays.axis import SpectralAxis
from prismless.instruments.devices.fabry_perot import interferometer
from prismless.optics.materials import indices
from prismless.optics.planck import ROOM_KELVIN, exitance_on


@pytest.fixture(scope="module")
def camera():
    return pl.instruments.sfpi()


@pytest.mark.parametrize("angle", [0, 20])
def test_flat_mirrors_match_the_incoherent_routine_of_tmm(angle):
    names = ["air", "ThF4", "ZnSe", "ThF4", "ZnSe", "ThF4", "ZnSe", "Ge", "ZnS", "ThF4", "ZnS", "Ge"]
    depths = [np.inf, 4350, 250, 940, 500, 340, 5e6, 1255, 20, 1785, 20, 510]
    depths = [*depths, 5100, *depths[::-1]]
    axis = SpectralAxis(np.array([700.0, 980.0, 1200.0]), "wavenumber")
    media = indices([*names, "air", *names[::-1]], axis.nm)
    coherence = ["i" if depth > 1e6 else "c" for depth in depths]
    ours = interferometer(np.array([5100.0]), axis, angle, bow_nm=0)
    for band, nm in enumerate(axis.nm):
        both = [tmm.inc_tmm(kind, media[:, band], depths, coherence, np.radians(angle), nm) for kind in "sp"]
        assert ours.transmittance[0, band] == pytest.approx(np.mean([one["T"] for one in both]), abs=1e-9)
        assert ours.reflectance[0, band] == pytest.approx(np.mean([one["R"] for one in both]), abs=1e-9)


def test_the_bow_is_an_average_by_area():
    axis, radius = SpectralAxis(np.array([1000.0, 1300.0]), "wavenumber"), (np.arange(400) + 0.5) / 400
    rings = interferometer(5100 - 300 * radius**2, axis, bow_nm=0).transmittance
    bowed = interferometer(np.array([5100.0]), axis).transmittance[0]
    np.testing.assert_allclose(bowed, np.average(rings, axis=0, weights=radius), rtol=2e-3)


def test_finesse_is_within_5_percent_of_an_independent_computation(camera):
    expected = {1350: 11.3, 1210: 12.6, 960: 11.6, 750: 15.3, 660: 14.5, 600: 11.8}
    finesse = np.interp(list(expected), camera.axis.values[::-1], camera.physics.finesse.values[::-1])
    np.testing.assert_allclose(finesse, list(expected.values()), rtol=0.05)


def test_a_scene_as_warm_as_the_sensor_gives_almost_no_interferogram(camera):
    reading = camera.measure(exitance_on(camera.axis, ROOM_KELVIN)[0])
    assert np.ptp(reading) < 0.2 * np.ptp(camera.background)


def test_physics_survives_a_file(camera, tmp_path):
    camera.save(tmp_path / "camera.nc")
    loaded = pl.Instrument.load(tmp_path / "camera.nc")
    assert loaded.physics.identical(camera.physics) and loaded.offset
