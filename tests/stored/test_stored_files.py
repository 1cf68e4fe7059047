"""Files that a release wrote must keep opening. Never regenerate them: add a folder for a new format."""

from pathlib import Path

import numpy as np
import pytest

import prismless as pl
from prismless.arrays.netcdf import read_netcdf


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("format*/*.model.nc")), ids=lambda path: path.name
)
def test_a_stored_model_gives_its_stored_result(path):
    stored = read_netcdf(path.with_name(path.name.replace(".model.", ".result.")))
    found = pl.load(path).reconstruct(stored["measurement"])
    np.testing.assert_allclose(found["spectrum"], stored["spectrum"], atol=2e-3)
