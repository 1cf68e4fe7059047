"""Large batches, in which masks, noise levels and unusable rows are mixed."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
import torch
import xarray as xr
from threadpoolctl import ThreadpoolController

import prismless as pl
from prismless.instruments.noise import simulate
from prismless.model.threads import thread_count, thread_pool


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
    monkeypatch.setenv("OMP_NUM_THREADS", "3,2")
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


def test_blas_can_be_set_after_pools_opened_and_closed_by_different_threads():
    """dask's threads do this, and stay alive."""
    blas, first, second = ThreadpoolController().select(user_api="blas"), ExitStack(), ExitStack()
    before = [each["num_threads"] for each in blas.info()]
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.enter_context, thread_pool(blas)).result()
        other.submit(second.enter_context, thread_pool(blas)).result()
        one.submit(first.close).result()
        other.submit(second.close).result()
        assert [each["num_threads"] for each in blas.info()] == before
        with blas.limit(limits=2):
            assert 2 in {each["num_threads"] for each in blas.info()}


@pytest.mark.parametrize(
    ("setting", "count"), [("4,2", 4), (" 3 ", 3), ("", 7), ("0", 7), ("-1", 7), ("auto", 7)]
)
def test_the_thread_count_is_read_as_openmp_reads_it(setting, count, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    monkeypatch.setattr("os.cpu_count", lambda: 7)
    assert thread_count() == count
