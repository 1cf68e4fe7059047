"""Large batches, in which masks, noise levels and unusable rows are mixed."""

from contextlib import ExitStack

import numpy as np
import pytest
import torch
import xarray as xr
from threadpoolctl import ThreadpoolController

import prismless as pl
from prismless.instruments.noise import simulate
from prismless.model.threads import thread_pool


@pytest.mark.parametrize("name", ["wiener", "nmf_direct", "gp"])
def test_a_row_depends_neither_on_its_batch_nor_on_the_threads(name, monkeypatch):
    rng = np.random.default_rng(0)
    instrument = pl.Instrument(rng.random((10, 30)), wavelength=np.arange(500, 530))
    spectra = pl.datasets.load("mixed_lines", instrument.axis, 2600)["spectrum"].values
    model = pl.fit(name, instrument, spectra[:100])
    readings = simulate(instrument, spectra[100:], rng.choice([20, 40, 70], 2500), rng)
    mask = np.zeros(readings.shape, dtype=bool)
    mask[::7, 2] = mask[::11, 5] = mask[3] = True
    readings[1], readings[2, 4], readings[7, 2] = 0, np.inf, np.nan

    alone = model.reconstruct(readings, mask=mask)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    xr.testing.assert_identical(model.reconstruct(readings, mask=mask), alone)

    assert np.flatnonzero(~alone.converged).tolist() == [2, 3]
    assert alone.spectrum[2:4].isnull().all() and not alone.spectrum[1].any()
    for row in (0, 7, 11, 77, 1234, 2499):
        single = model.reconstruct(readings[row], mask=mask[row])
        np.testing.assert_allclose(alone.spectrum[row], single.spectrum, atol=1e-6)


def test_libraries_get_their_threads_back_after_pools_that_overlap():
    def counts():
        blas = {each["num_threads"] for each in libraries.select(user_api="blas").info()}
        return blas | {torch.get_num_threads()}

    libraries, before = ThreadpoolController(), torch.get_num_threads()
    with libraries.limit(limits=2):
        torch.set_num_threads(2)
        with ExitStack() as first, ExitStack() as second:
            first.enter_context(thread_pool(libraries))
            pool = second.enter_context(thread_pool(libraries))
            first.close()
            assert pool.submit(counts).result() == {1}
        assert counts() == {2}
    torch.set_num_threads(before)
