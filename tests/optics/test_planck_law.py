import numpy as np
import pytest
from scipy.constants import Stefan_Boltzmann

from prismless.arrays.axis import SpectralAxis
from prismless.optics.planck import exitance_on


@pytest.mark.parametrize(
    ("axis", "per_axis_unit"),
    [
        (SpectralAxis(np.linspace(1, 12_000, 6000), "wavenumber"), 100),
        (SpectralAxis(np.geomspace(10, 1e7, 6000)), 1),
    ],
)
def test_integrates_to_the_stefan_boltzmann_law(axis, per_axis_unit):
    kelvin = np.array([300.0, 570.0])
    milliwatts = exitance_on(axis, kelvin) @ axis.widths * per_axis_unit
    np.testing.assert_allclose(milliwatts, 1e3 * Stefan_Boltzmann * kelvin**4, rtol=1e-4)
