"""`check_method`: whether a method keeps the Method contract, tried on a small simulated instrument."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import xarray as xr

from prismless.arrays.netcdf import own_dimensions, read_netcdf, write_netcdf
from prismless.arrays.resample import spectra_on
from prismless.arrays.rows import rms
from prismless.arrays.seeds import named_rng
from prismless.arrays.types import Floats
from prismless.datasets.generic import generic_spectra
from prismless.errors import InputError
from prismless.instruments.instrument import Instrument
from prismless.methods.contract import Batch, Estimate, Method, Pairs, State, Training, Trial
from prismless.methods.sensing import Sensing, unit_readings
from prismless.optics.planck import exitance_on

_EXAMPLES, _TESTS, _FEWEST_SPECTRA = 64, 8, 24
# The noise on a reading of size 1, which is 60 dB.
_NOISE = 1e-3
# A method that ignores the readings leaves at least as much of them unexplained as one fixed spectrum does.
# A working one must leave less than this share of that.
_UNEXPLAINED = 0.7
# Answers that should be the same may differ by this share of their peak. It allows for single precision.
_ROUNDING = 1e-4


class ContractError(AssertionError):
    """A method breaks the Method contract."""


def check_method(
    method: Method | type[Method], instrument: Instrument | None = None, spectra: Floats | None = None
) -> None:
    """Check that a method keeps the contract on which `fit`, saved models and the benchmark rely.

    The method is fitted a few times, so give it settings with which that is quick. It must:

    - learn a state and tune settings that can be saved, and the same ones for the same seed;
    - return finite spectra of the right shape, which explain the readings better than any one spectrum does;
    - answer each reading alone, in the same way every time and from any thread, and change no input;
    - work with a masked channel, at unknown noise, with real readings, and without examples unless it
      declares `needs_spectra`.

    Passing does not show that a method is accurate. The benchmark measures that.

    Parameters
    ----------
    method : Method or subclass of Method
    instrument : Instrument, optional
        By default, 14 overlapping filters on 40 bands in the thermal infrared.
    spectra : (sample, band) array, optional
        At least 24 varied spectra that suit the method. By default, black bodies with an absorption line, or
        generic spectra if `instrument` is given.

    Raises
    ------
    ContractError
        An AssertionError that says which rule the method breaks, and how to mend it.

    Examples
    --------
    >>> pl.methods.check_method(pl.methods.presets()["tikhonov"].method())
    """
    method = method() if isinstance(method, type) else method
    if not isinstance(method, Method):
        raise InputError(f"method must be a Method; it is {method!r}")
    if unknown := method.knobs.keys() - type(method).model_fields.keys():
        raise ContractError(f"`knobs` names {min(unknown)!r}, which is not a field of the method")
    paired, test = _problem(instrument, spectra)
    if reason := method.unsuitable(paired.sensing.instrument):
        raise InputError(f"give check_method an instrument that suits the method: {reason}")
    train_set, validation_set = (Pairs(each.spectra, each.groups) for each in _sets(paired))
    library = replace(paired, train_set=train_set, validation_set=validation_set)

    with _stage("with example spectra"):
        tuned, state = _fit(method, library)
        _check_answers(tuned, state, test)
        _check_repeatable_fit(method, library, tuned, state)
        _check_independent_answers(tuned, state, test)
    with _stage("with a masked channel"):
        _check_answers(tuned, state, _with_masked_channel(test))
    with _stage("at unknown noise"):
        _check_answers(tuned, state, replace(test, batch=replace(test.batch, noise_spread=np.inf)))
    with _stage("with real readings of the examples"):
        _check_answers(*_fit(method, paired), test)
    if not method.needs_spectra:
        with _stage("without examples (set `needs_spectra = True` if it needs them)"):
            nothing = replace(library, train_set=train_set[:0], validation_set=train_set[:0])
            _check_answers(*_fit(method, nothing), test)


@contextmanager
def _stage(name: str) -> Iterator[None]:
    """Adds to any failure the circumstances in which it happened."""
    try:
        yield
    except ContractError as error:
        raise ContractError(f"{name}: {error}") from error.__cause__
    except Exception as error:
        raise ContractError(f"{name}: the method raised {type(error).__name__}: {error}") from error


def _problem(instrument: Instrument | None, spectra: Floats | None) -> tuple[Training, Trial]:
    """Examples with their readings, and other readings to test on."""
    rng = named_rng("check_method")
    if instrument is None:
        bands = np.arange(40)
        filters = np.exp(-0.5 * ((bands - np.linspace(0, 39, 14)[:, None]) / 3) ** 2)
        instrument = Instrument(filters + 0.1 * rng.random((14, 40)), wavenumber=np.linspace(1300, 650, 40))
        if spectra is None:
            lines = np.exp(-0.5 * ((bands - rng.uniform(5, 35, (_EXAMPLES, 1))) / 4) ** 2)
            spectra = exitance_on(instrument.axis, 1 / rng.uniform(1 / 900, 1 / 250, _EXAMPLES))
            spectra *= 1 - 0.2 * lines
    sensing, generic = Sensing.of(instrument), generic_spectra(instrument.axis, _EXAMPLES, rng)
    spectra = unit_readings(
        sensing.matrix, generic if spectra is None else spectra_on(instrument.axis, spectra)
    )
    if len(spectra) < _FEWEST_SPECTRA:
        raise InputError(f"give at least {_FEWEST_SPECTRA} spectra that the instrument sees")
    spectra = rng.permutation(spectra)
    test, examples = _trial(sensing, spectra[:_TESTS], "test"), _trial(sensing, spectra[_TESTS:], "examples")
    readings = examples.batch.readings
    pairs = Pairs(examples.truth, np.arange(len(readings)), readings, readings)
    held = pairs.groups % 5 == 0
    fallback = unit_readings(sensing.matrix, generic_spectra(instrument.axis, _EXAMPLES, rng))
    return Training(sensing, pairs[~held], pairs[held], fallback, test.scored), test


def _sets(training: Training) -> tuple[Pairs, Pairs]:
    return training.train_set, training.validation_set


def _trial(sensing: Sensing, spectra: Floats, seed: str) -> Trial:
    """Noisy readings of `spectra`, scaled as the Model scales them."""
    readings = spectra @ sensing.matrix.T
    readings += named_rng(seed).normal(0, _NOISE, readings.shape)
    size = rms(readings)
    batch = Batch(readings / size[:, None], _NOISE / size, size=size)
    return Trial(sensing, batch, spectra / size[:, None], size, np.ones(spectra.shape[1], bool))


def _with_masked_channel(test: Trial) -> Trial:
    channels = test.sensing.instrument.channels
    sensing = test.sensing.restricted(test.sensing.ignoring(np.arange(channels) == channels // 2))
    return _trial(sensing, test.truth, "masked")


def _fit(method: Method, training: Training) -> tuple[Method, State]:
    """The steps of `fit` for one noise level. Returns the method and state as a saved model holds them."""
    arrays = [training.sensing.matrix, training.fallback_spectra, *(each.spectra for each in _sets(training))]
    with _unchanged(arrays, "`learn`, `tune` or `absorb` changes the matrix or the spectra that it is given"):
        state = _saved(method.learn(training), "learn")
        settings = method.tune(state, _trial(training.sensing, training.validation, "tuning"))
        if len(training.validation_set):
            state = _saved(method.absorb(state, training), "absorb")
    if unknown := settings.keys() - type(method).model_fields.keys():
        raise ContractError(f"`tune` returns {min(unknown)!r}, which is not a field of the method")
    try:
        restored = type(method)(**json.loads(method.model_dump_json()))
        return restored.model_copy(update=json.loads(json.dumps(settings))), state
    except (TypeError, ValueError) as error:
        raise ContractError(
            f"to be saved, the settings and what `tune` returns must be plain Python values ({error})"
        ) from error


def _saved(state: State, source: str) -> State:
    """The state, written to a file and read back."""
    if not isinstance(state, dict):
        raise ContractError(f"`{source}` must return a dict of arrays; it returns {type(state).__name__}")
    for name, values in state.items():
        if not (isinstance(values, np.ndarray | np.generic) and values.dtype.kind in "fiub"):
            kind = getattr(values, "dtype", type(values).__name__)
            raise ContractError(
                f"the state cannot be saved: {name!r} is {kind}, not a NumPy array of real numbers"
            )
    with TemporaryDirectory() as folder:
        path = Path(folder, "state.nc")
        try:
            arrays = {
                "state." + name: (own_dimensions(name, values), values) for name, values in state.items()
            }
            write_netcdf(xr.Dataset(arrays), path)
        except (TypeError, ValueError, RuntimeError) as error:
            raise ContractError(f"the state cannot be saved: {error}") from error
        stored = read_netcdf(path)
    return {name: stored["state." + name].values for name in state}


@contextmanager
def _unchanged(arrays: list[Floats], fault: str) -> Iterator[None]:
    before = deepcopy(arrays)
    yield
    if not all(np.array_equal(old, new, equal_nan=True) for old, new in zip(before, arrays, strict=True)):
        raise ContractError(f"{fault}; work on a copy")


def _check_answers(method: Method, state: State, test: Trial) -> None:
    batch, matrix = test.batch, test.sensing.matrix
    inputs = [batch.readings, batch.noise, matrix, *state.values()]
    with _unchanged(inputs, "the solver changes the batch, the matrix or the state"):
        estimate = method.solver(state, test.sensing)(batch)
    _check_shapes(estimate, *test.truth.shape)
    if not np.isfinite(estimate.spectrum).all():
        raise ContractError("the solver returns NaN or infinity for ordinary readings")
    if not estimate.spectrum.any():
        raise ContractError("the solver returns only zeros")
    if estimate.lower is not None and estimate.upper is not None and (estimate.lower > estimate.upper).any():
        raise ContractError("`lower` is above `upper`")
    # Judged on the readings, since a method such as nnls is right to return spikes that no channel resolves.
    residual = np.linalg.norm(batch.readings - estimate.spectrum @ matrix.T)
    share = residual / np.linalg.norm(batch.readings - batch.readings.mean(axis=0))
    if not share < _UNEXPLAINED:
        raise ContractError(
            "the spectra do not follow the readings: `spectrum @ sensing.matrix.T` misses them by "
            f"{share:.2g} times as much as one fixed spectrum does, and the limit is {_UNEXPLAINED}. "
            "The solver ignores the shape of a reading, has the wrong scale, or is trained too little"
        )


def _check_shapes(estimate: Estimate, count: int, bands: int) -> None:
    if not isinstance(estimate, Estimate):
        raise ContractError(f"the solver must return an Estimate; it returns {type(estimate).__name__}")
    expected = dict.fromkeys(["spectrum", "lower", "upper"], (count, bands))
    for name, shape in (expected | {"misfit": (count,), "converged": (count,)}).items():
        values = getattr(estimate, name)
        optional = name != "spectrum" and (values is None or (name == "converged" and not np.ndim(values)))
        if not optional and not (isinstance(values, np.ndarray) and values.shape == shape):
            found = f"{type(values).__name__} of shape {tuple(getattr(values, 'shape', ()))}"
            raise ContractError(f"`{name}` must be a NumPy array of shape {shape}; it is {found}")
    for name, extra in estimate.extras.items():
        if extra.values.shape[:1] != (count,) or extra.values.ndim != 1 + len(extra.dims):
            raise ContractError(f"the extra {name!r} must have a row for each reading, and then its `dims`")


def _check_repeatable_fit(method: Method, training: Training, tuned: Method, state: State) -> None:
    tuned_again, again = _fit(method, training)
    same = state.keys() == again.keys() and all(_same(state[name], again[name]) for name in state)
    if not same or dict(tuned) != dict(tuned_again):
        raise ContractError("two fits with one seed differ; take all randomness from `training.seed`")


def _check_independent_answers(method: Method, state: State, test: Trial) -> None:
    # The readings differ in their stated noise, so that taking one level for the whole batch shows.
    batch = replace(test.batch, noise=np.geomspace(_NOISE, 30 * _NOISE, len(test.batch)))
    solve = method.solver(state, test.sensing)
    together = solve(batch).spectrum.copy()
    if not all(_same(each(batch).spectrum, together) for each in (solve, method.solver(state, test.sensing))):
        raise ContractError(
            "the same readings give other spectra the second time; the solver must remember nothing between "
            "calls, and seed any randomness with a constant"
        )

    def alone(row: int) -> Floats:
        return solve(batch[[row]]).spectrum[0].copy()

    rows = list(range(len(batch)))
    backwards = solve(batch[rows[::-1]]).spectrum[::-1].copy()
    if not (_same(backwards, together) and _same(np.array(list(map(alone, rows))), together)):
        raise ContractError("a spectrum depends on the other readings in its batch; treat each row alone")
    with ThreadPoolExecutor(4) as pool:
        if not _same(np.array(list(pool.map(alone, rows))), together):
            raise ContractError("the solver gives other spectra from several threads; share no work arrays")


def _same(found: Floats, expected: Floats) -> bool:
    peak = np.abs(expected[np.isfinite(expected)], dtype=float).max(initial=0)
    return found.shape == expected.shape and np.allclose(found, expected, 0, _ROUNDING * peak, equal_nan=True)
