"""Each expert of `auto`, and each prior that a reading can choose, on a case that needs it."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import nnls

import prismless as pl
from prismless.analysis.resolution import examine_lines
from prismless.arrays.profiles import gaussian
from prismless.arrays.rows import rms
from prismless.datasets.generic import generic_spectra
from prismless.instruments.noise import simulate
from prismless.methods.families.auto import training
from prismless.methods.families.auto.method import EXPERTS

NM = np.linspace(400, 700, 61)


def band_passes(count, width):
    return pl.Instrument(gaussian((NM - np.linspace(415, 685, count)[:, None]) / width), wavelength=NM)


def error(model, readings, truth):
    return np.mean(rms(model.reconstruct(readings).spectrum.values - truth) / rms(truth))


def gain_of(expert, model, readings, truth):
    """The error without this expert, over the error with it."""
    bias = [-100.0 * (name == expert) for name in EXPERTS]
    level = replace(model.levels[0], settings={**model.levels[0].settings, "bias": bias})
    without = replace(model, levels=(level,))
    return error(without, readings, truth) / error(model, readings, truth)


def test_peaks_serves_lines():
    rng, instrument = np.random.default_rng(100), band_passes(14, 45)
    truth = sum(gaussian((NM - rng.uniform(430, 670, (40, 1))) / 20) for _ in range(2))
    model = pl.fit("auto", instrument, snr_db=70, effort=0.4)
    assert gain_of("peaks", model, simulate(instrument, truth, 70, rng), truth) > 2


def test_neighbours_serve_a_dense_library():
    rng, instrument = np.random.default_rng(100), band_passes(4, 90)
    # A curve through the space of spectra, which no one covariance follows.
    place = rng.random((460, 1))
    spectra = 0.2 + gaussian((NM - 430 - 240 * place) / 40) + 0.5 * gaussian((NM - 670 + 200 * place) / 25)
    model = pl.fit("auto", instrument, spectra[:400], snr_db=50, effort=0.4)
    assert gain_of("neighbours", model, simulate(instrument, spectra[400:], 50, rng), spectra[400:]) > 1.2


def test_wiener_serves_few_pairs_of_a_few_sources():
    rng, given = np.random.default_rng(100), band_passes(8, 50)
    actual = given.replace(response=given.response * rng.uniform(0.7, 1.3, (8, 1)) + 0.05)
    spectra = rng.random((50, 4)) ** 3 @ gaussian((NM - np.array([[450], [520], [590], [640]])) / 20)
    readings = simulate(actual, spectra, 35, rng)
    model = pl.fit("auto", given, spectra[:10], readings[:10], effort=0.4)
    assert gain_of("wiener", model, readings[10:], spectra[10:]) > 1.02


@pytest.mark.parametrize("name", ["auto", "gp"])
def test_examples_of_the_wrong_kind_cost_little(name):
    rng, instrument = np.random.default_rng(100), band_passes(14, 45)
    smooth = np.exp(
        0.5 * rng.standard_normal((200, 4)) @ np.cos(np.outer(range(4), np.linspace(0, np.pi, 61)))
    )
    truth = generic_spectra(instrument.axis, 180, rng)[1::3]
    readings = simulate(instrument, truth, 50, rng)
    wrong, none = (error(pl.fit(name, instrument, each), readings, truth) for each in (smooth, None))
    # It is 1.12 here, and 1.5 if `peaks` keeps to the prior that it learned.
    assert wrong < 1.15 * none


@pytest.fixture(scope="module")
def chip():
    """32 channels, each a product of three Airy functions, read with 1% gain errors and 0.5% noise."""
    rng, bands, response = np.random.default_rng(1), np.arange(401), np.ones((32, 401))
    for _ in range(3):
        finesse, period, phase = (
            rng.uniform(1, 8, (32, 1)),
            rng.uniform(25, 160, (32, 1)),
            rng.random((32, 1)),
        )
        response /= 1 + finesse * np.sin(np.pi * (bands / period + phase)) ** 2
    instrument = pl.Instrument(response, wavelength=1500 + 0.1 * bands)

    def read(spectra):
        noise = np.random.default_rng(100)
        return simulate(instrument, spectra, 46, noise) * (
            1 + 0.01 * noise.standard_normal((len(spectra), 32))
        )

    return instrument, read, pl.fit("auto", instrument)


def test_auto_resolves_nine_in_ten_of_the_laser_pairs_that_nnls_does(chip):
    instrument, read, model = chip
    places = np.arange(20, 380, 3)[:, None] + [0, 4]
    readings = read(np.eye(401)[places].sum(axis=1))

    def resolved(spectra):
        pairs = zip(spectra, instrument.axis.nm[places], strict=True)
        return np.mean([examine_lines(each, instrument.axis, lines)["resolved"] for each, lines in pairs])

    theirs = resolved([nnls(instrument.response, reading)[0] for reading in readings])
    assert theirs > 0.9
    assert resolved(model.reconstruct(readings).spectrum.values) >= 0.9 * theirs


def test_a_laser_is_fitted_and_a_broad_line_is_not_taken_for_lasers(chip):
    _, read, model = chip
    places = np.arange(20, 380, 12)
    lasers = model.reconstruct(read(np.eye(401)[places]))
    assert lasers.weight_peaks.mean() > 0.9 and lasers.residual.max() < 0.04
    broad = gaussian((np.arange(401) - places[:, None]) / 15)
    assert error(model, read(broad), broad) < 0.04


def test_stated_shifts_of_the_channels_lower_the_error_and_raise_no_flag():
    rng, centres = np.random.default_rng(100), np.linspace(415, 685, 12)[:, None]
    truth = 0.1 + gaussian((NM - rng.uniform(450, 650, (40, 1))) / 60)
    units = gaussian((NM - centres - 6 * rng.standard_normal((40, 12, 1))) / 35)
    readings, typical = np.matvec(units, truth), band_passes(12, 35)
    silent, stated = (
        pl.fit("auto", typical.replace(uncertainty=each), snr_db=60, effort=0.4)
        for each in ({}, {"channel_shift": 6.0})
    )
    assert error(stated, readings, truth) < 0.9 * error(silent, readings, truth)
    assert not stated.reconstruct(readings).misfit.any()


def test_examples_of_lasers_resolve_lasers_on_coarse_bands_too(chip):
    instrument, read, _ = chip
    coarse, bands = pl.Instrument(instrument.response, wavelength=np.arange(400, 801)), np.eye(401)
    places = np.arange(20, 380, 9)[:, None] + [0, 4]
    examples = bands[np.random.default_rng(100).integers(0, 401, (30, 2))].sum(axis=1)
    spectra = pl.fit("peaks", coarse, examples).reconstruct(read(bands[places].sum(axis=1))).spectrum.values
    pairs = zip(spectra, coarse.axis.nm[places], strict=True)
    assert np.mean([examine_lines(each, coarse.axis, lines)["resolved"] for each, lines in pairs]) > 0.8


def test_the_network_serves_a_large_library():
    rng, instrument = np.random.default_rng(100), band_passes(10, 60)
    # Blocks with sharp edges, which neither bumps nor lines describe.
    edges = np.sort(rng.uniform(400, 700, (2, 1300, 2, 1)), axis=2)
    spectra = 0.1 + np.sum(rng.random((2, 1300, 1)) * ((edges[:, :, 0] < NM) & (edges[:, :, 1] > NM)), axis=0)
    model = pl.fit("auto", instrument, spectra[:1200], snr_db=40, effort=0.4, network_from=500, epochs=12)
    assert gain_of("unrolled", model, simulate(instrument, spectra[1200:], 40, rng), spectra[1200:]) > 1.05


def test_a_reading_on_which_gp_is_exact_does_not_outweigh_the_others():
    truth = np.ones((20, 8))
    answers = truth[:, None] + np.random.default_rng(0).normal(0, 0.05, (20, 2, 8))
    answers[0, 0] = truth[0]
    case = training.Case(None, SimpleNamespace(spectrum=answers), truth, np.zeros(20, int))
    sizes = np.linalg.norm(training._relative_errors([case], np.ones(8, bool))[:, 1], axis=1)
    assert sizes[0] < sizes[1:].sum()
