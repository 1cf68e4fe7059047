import signal
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from prismless import InputError, Instrument
from prismless.arrays.atomic import replacing
from prismless.arrays.axis import SpectralAxis
from prismless.arrays.resample import resample, spectra_on
from prismless.optics.planck import exitance_on

COARSE = SpectralAxis(np.arange(500.0, 600, 4))
FINE = SpectralAxis(np.arange(480, 620, 0.05))


@settings(derandomize=True, max_examples=25, deadline=None)
@given(centre=st.floats(510, 585), width=st.floats(0.1, 2), falling=st.booleans())
def test_a_fine_line_keeps_its_area(centre, width, falling):
    source = SpectralAxis(FINE.values[::-1]) if falling else FINE
    line = np.exp(-0.5 * ((source.values - centre) / width) ** 2) / (width * np.sqrt(2 * np.pi))
    coarse = resample(line, source, COARSE)
    assert coarse @ COARSE.widths == pytest.approx(1, abs=1e-6)
    assert coarse.min() > -1e-12


def test_a_stretch_of_the_same_grid_is_copied():
    values = np.random.default_rng(0).random(len(COARSE))
    np.testing.assert_allclose(resample(values, COARSE, SpectralAxis(COARSE.values[3:9])), values[3:9])


def test_an_uneven_grid_is_weighted():
    source = SpectralAxis(np.sort(np.random.default_rng(0).uniform(480, 620, 3000)))
    np.testing.assert_allclose(resample(source.values, source, COARSE), COARSE.values, atol=0.01)


def test_only_a_density_takes_the_jacobian():
    per_nm, per_cm = (
        SpectralAxis(np.linspace(7000, 17000, 2000)),
        SpectralAxis(np.linspace(1300, 650, 99), "wavenumber"),
    )

    def planck(nm):
        return 1 / (nm**5 * np.expm1(1.438777e7 / (nm * 400)))

    found = resample(planck(per_nm.values), per_nm, per_cm, "density")
    np.testing.assert_allclose(found, planck(per_cm.nm) * per_cm.nm**2 / 1e7, rtol=1e-3)
    assert np.ptp(np.log(found / exitance_on(per_cm, np.array([400.0]))[0])) < 1e-3
    np.testing.assert_allclose(resample(np.ones(2000), per_nm, per_cm, "ratio"), 1)
    with pytest.raises(InputError, match="density"):
        resample(np.ones(2000), per_nm, per_cm)


def test_nothing_is_extrapolated():
    with pytest.raises(InputError, match="does not cover"):
        resample(np.ones(len(COARSE)), COARSE, FINE)


@pytest.mark.parametrize("units", ["um", "µm", "μm", "microns"])
def test_labelled_spectra_are_converted_and_transposed(units):
    wavelength = ("x", FINE.values / 1000, {"units": units})
    spectra = xr.DataArray(
        np.outer(FINE.values, [1, 2]), dims=["x", "sample"], coords={"wavelength": wavelength}
    )
    np.testing.assert_allclose(spectra_on(COARSE, spectra), np.outer([1, 2], COARSE.values))


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    target = tmp_path / "result"
    target.write_text("earlier")
    with pytest.raises(RuntimeError), replacing(target) as partial:
        partial.write_text("half")
        raise RuntimeError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"wavelength": None}, "needs its bands"),
        ({"wavelength": [1, 2, 2]}, "repeats or changes direction at 2"),
        ({"response": np.ones((3, 2))}, r"must be \(channel, band\)"),
        ({"response": [[1, np.nan, 1]]}, r"nan at index \[0, 1\]"),
        ({"background": [1, 2, 3]}, "there are 2 channels"),
        ({"noise_covariance": [[1, 2], [2, 1]]}, "positive semi-definite"),
    ],
)
def test_bad_instruments_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        Instrument(**{"response": np.eye(2, 3), "wavelength": [1, 2, 3]} | changes)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without telling it")
def test_a_terminated_write_leaves_nothing_behind(tmp_path):
    script = (
        "import os, signal, time; from prismless.arrays.atomic import replacing\n"
        "with replacing('out.nc') as partial:\n"
        "    partial.write_text('half'); os.kill(os.getpid(), signal.SIGTERM); time.sleep(60)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGTERM
    assert not list(tmp_path.iterdir())
