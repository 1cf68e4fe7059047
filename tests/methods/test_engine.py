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
from prismless.methods.contract import Estimate, Extra, Method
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
        # Some peers load a BLAS that is built without threads, and always reports one.
        blas = libraries.select(user_api="blas").info()
        threaded = {each["num_threads"] for each in blas if each.get("threading_layer") != "disabled"}
        return threaded | {torch.get_num_threads()}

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


class Scatter(Method):
    """Least squares, with draws that lie 1, 2, 3, ... times as far from zero."""

    def solver(self, state, sensing):
        def solve(batch):
            spectrum = batch.readings @ np.linalg.pinv(sensing.matrix).T
            draws = spectrum[:, None] * np.arange(1, batch.draws + 1)[:, None] if batch.draws else None
            return Estimate(spectrum, draws=draws, extras={"size": Extra(batch.size)})

        return solve


RESPONSE, SPECTRA = np.random.default_rng(1).random((8, 4)), np.random.default_rng(2).normal(size=(3, 5, 4))
INSTRUMENT = pl.Instrument(7 * RESPONSE, wavelength=np.arange(500, 504))
CUBE = xr.DataArray(INSTRUMENT.measure(SPECTRA), dims=("y", "x", "channel"))


@pytest.mark.parametrize("chunks", [None, {"y": 2}])
def test_draws_come_back_in_the_units_of_the_spectrum(chunks):
    model, cube, spectra = pl.fit(Scatter(clip=False), INSTRUMENT), CUBE.copy(), SPECTRA.copy()
    cube[0, 0], cube[0, 1], spectra[0, 0], spectra[0, 1] = np.nan, 0, np.nan, 0
    result = model.reconstruct(cube.chunk(chunks) if chunks else cube, draws=3)
    assert (result.draws.dims, bool(result.draws.chunks)) == (("y", "x", "draw", "band"), bool(chunks))
    np.testing.assert_allclose(result.draws, spectra[..., None, :] * [[1], [2], [3]])
    np.testing.assert_allclose(
        result["size"][1:] * model.reading_scale, (CUBE[1:] ** 2).mean("channel") ** 0.5
    )
    assert "draws" not in model.reconstruct(cube)


def test_draws_that_cannot_be_made_are_refused_at_once():
    model, many = pl.fit(Scatter(), INSTRUMENT), xr.DataArray(np.ones((7000, 8)), dims=("x", "channel"))
    for count in (-1, 2.5, True, 10_001):
        with pytest.raises(pl.InputError, match="whole number from 0 to 10000"):
            model.reconstruct(CUBE, draws=count)
    for readings in (many, many.chunk()):
        with pytest.raises(pl.InputError, match=r"2\.2 GB"):
            model.reconstruct(readings, draws=10_000)
        with pytest.raises(pl.InputError, match="pinv has no posterior"):
            pl.fit("pinv", INSTRUMENT, snr_db=40).reconstruct(readings, draws=5)
    assert model.reconstruct(many.chunk(x=100), draws=10_000).draws.shape == (7000, 10_000, 4)


def test_clipping_and_bad_channels_on_every_path():
    model, truth = pl.fit("pinv", INSTRUMENT, snr_db=np.inf, cutoff=1e-9, clip=True), SPECTRA.clip(0)
    assert model.engine.operator is not None
    np.testing.assert_allclose(model.reconstruct(CUBE).spectrum, truth)
    np.testing.assert_allclose(model.reconstruct_arrays(CUBE.values + 1, background=1)["spectrum"], truth)
    marked = CUBE.assign_coords(bad=("channel", np.arange(8) == 2)).where(lambda cube: ~cube.bad)
    for mask in (None, np.arange(8) == 5):
        np.testing.assert_allclose(model.reconstruct(marked, mask=mask).spectrum, truth)


def test_a_linear_model_runs_its_solver_only_on_masked_readings(monkeypatch):
    model = pl.fit("pinv", INSTRUMENT, cutoff=1e-6, clip=False)
    readings, mask = INSTRUMENT.measure(SPECTRA[0]), np.zeros((5, 8), bool)
    readings[1, 3], mask[1, 3] = np.inf, True
    solved, solve = [], model.engine._solve

    def counting(pattern, signal, *others):
        solved.append(len(signal))
        solve(pattern, signal, *others)

    monkeypatch.setattr(model.engine, "_solve", counting)
    result = model.reconstruct(readings, mask=mask)
    np.testing.assert_allclose(result.spectrum, SPECTRA[0], atol=1e-9)
    assert result.converged.all() and solved == [1]
