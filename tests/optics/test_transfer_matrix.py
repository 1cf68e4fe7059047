import numpy as np
import pytest
import tmm

from prismless import InputError
from prismless.optics.materials import indices
from prismless.optics.transfer_matrix import stack_power

NM = np.array([450.0, 633.0, 900.0])
METAL = 0.2 + 3.4j
STACKS = {
    "dielectric": ([1, 2.1, 1.45, 2.1, 1.52], [80, 210, 130]),
    "absorbing": ([1, 2.1 + 0.1j, 1.45, METAL, 1.52 + 0.02j], [80, 210, 15]),
    "weakly absorbing": ([1.5, 1 + 1e-12j, 1.45 + 1e-9j, 1.2 + 1e-10j], [120, 300]),
    "thick metal": ([1, 1.45, METAL, 1.52], [100, 1e6]),
    "total internal reflection": ([1.8, 1.45, 1], [200]),
    "frustrated reflection": ([1.8, 1, 1.8], [150]),
}


@pytest.mark.parametrize("angle", [0, 25, 60, 89])
@pytest.mark.parametrize(("polarisation", "theirs"), [("TE", "s"), ("TM", "p")])
@pytest.mark.parametrize("name", STACKS)
def test_matches_tmm(name, polarisation, theirs, angle):
    media, thickness = STACKS[name]
    ours = stack_power(media, thickness, NM, angle, polarisation)
    expected = [tmm.coh_tmm(theirs, media, [np.inf, *thickness, np.inf], np.radians(angle), nm) for nm in NM]
    np.testing.assert_allclose(ours.reflectance, [result["R"] for result in expected], rtol=0, atol=1e-9)
    np.testing.assert_allclose(ours.transmittance, [result["T"] for result in expected], rtol=0, atol=1e-9)


def test_a_batch_of_dispersive_stacks_matches_tmm():
    nm = np.linspace(500, 849, 350)
    media = indices(["air", *["Si3N4", "SiO2"] * 11, "SiO2"], nm)
    thickness = np.random.default_rng(0).uniform(50, 300, (3, 40, 22))
    ours = stack_power(media, thickness, nm, 30).transmittance
    for row, column, band in [(0, 0, 0), (1, 7, 101), (2, 39, 349)]:
        depths = [np.inf, *thickness[row, column], np.inf]
        expected = tmm.unpolarized_RT(media[:, band], depths, np.radians(30), nm[band])["T"]
        assert ours[row, column, band] == pytest.approx(expected, abs=1e-9)


def test_a_thick_evanescent_gap_reflects_everything():
    power = stack_power([1.8, 1, 1.8], [1e6], NM, 60)
    np.testing.assert_allclose([power.reflectance, power.transmittance], [[1] * 3, [0] * 3], atol=1e-12)


def test_is_continuous_through_the_critical_angle():
    critical = np.degrees(np.arcsin(0.5))
    at, beside = (
        stack_power([2, 2 * np.sin(np.radians(critical)), 2], [100], NM, angle).transmittance
        for angle in (critical, critical + 1e-7)
    )
    np.testing.assert_allclose(at, beside, atol=1e-7)


@pytest.mark.parametrize("angle", [0, 50])
@pytest.mark.parametrize("name", ["dielectric", "absorbing", "frustrated reflection", "thick metal"])
def test_gradient_matches_finite_differences(name, angle):
    media, thickness = STACKS[name]
    step = 1e-4 * np.eye(len(thickness))
    above, below = (stack_power(media, thickness + sign * step, NM, angle).transmittance for sign in (1, -1))
    gradient = stack_power(media, thickness, NM, angle, gradient=True).gradient
    np.testing.assert_allclose(gradient, (above - below) / 2e-4, atol=1e-9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2 - 0.1j, 1], [10], NM), "k >= 0"),
        (([1 + 0.1j, 2, 1], [10], NM), "entrance"),
        (([1, 2], [10], NM), "shape"),
        (([1, 2, 1], [-10], NM), "negative"),
        (([1, 2, 1], [10], NM, 90), "angle"),
        (([1, 2, 1], [10], NM, 0, "s"), "polarisation"),
    ],
)
def test_refuses_what_is_not_physical(arguments, message):
    with pytest.raises(InputError, match=message):
        stack_power(*arguments)


def test_indices_match_handbook_values():
    silica, nitride = indices(["SiO2", "Si3N4"], np.array([587.6, 1550.0])).real
    assert (silica[0], nitride[1]) == pytest.approx((1.4585, 1.9963), abs=2e-4)
    infrared = indices(["ZnS", "ThF4"], np.array([10_000.0]))[:, 0]
    assert infrared[0].real == pytest.approx(2.3, abs=0.1)
    assert (infrared.imag > 0).all()
