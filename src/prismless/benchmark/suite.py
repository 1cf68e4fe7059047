"""The benchmark as arrays, for a method that is trained and run in its author's own loop."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from prismless.arrays.atomic import replacing
from prismless.arrays.types import Floats
from prismless.benchmark.answers import answer_files, fold_rows, gathered, key_prefix
from prismless.benchmark.case import Case, cases_of
from prismless.benchmark.config_files import config_file, load_config, reference_folder, reference_name
from prismless.benchmark.job import Skipped
from prismless.benchmark.ranking import cases_in, leaderboard, ranked_tasks
from prismless.benchmark.readings import measure
from prismless.benchmark.results import CONTROLS, Results, check_same_tasks
from prismless.benchmark.scenes import as_given
from prismless.benchmark.scoring import Scorer, describe_dataset, pooled_results
from prismless.benchmark.selection import matching_tasks
from prismless.benchmark.tasks import Task, make_instrument, make_task
from prismless.errors import InputError, unknown_name, warn
from prismless.instruments.instrument import Instrument


@dataclass(frozen=True, eq=False)
class Fold:
    """What a method may learn from, and the readings that it must answer. It holds no test spectrum.

    Attributes
    ----------
    key : str
        The name to file the answer under. It can serve as a file's name.
    seed : int
        The seed for the method's own randomness.
    instrument : Instrument
        The matrix that the reference's methods got. Where there are real pairs, they have calibrated it.
    spectra : ndarray (sample, band) or None
        Example spectra.
    measurements : ndarray (sample, channel) or None
        Real readings of those spectra.
    groups : ndarray (sample,) or None
        A number for each example. Keep those of one group together when you hold some out for validation.
    snr_db : float or None
        The noise level of the test readings, if the config states it to methods.
    test_readings : ndarray (sample, channel)
        The answer is an array (sample, band) with a spectrum for each of these.
        On scenes they are (scene, y, x, channel), or (scene, y, x) for a mosaic, and the answer is
        (scene, y, x, band).
    """

    key: str
    seed: int
    instrument: Instrument = field(repr=False)
    spectra: Floats | None = field(repr=False)
    measurements: Floats | None = field(repr=False)
    groups: np.ndarray | None = field(repr=False)
    snr_db: float | None
    test_readings: Floats = field(repr=False)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write KEY.mat for MATLAB: these arrays, and the instrument's response, background and axis."""
        from scipy.io import savemat

        instrument = self.instrument
        arrays = {key: value for key, value in vars(self).items() if key != "instrument"} | {
            "response": instrument.response,
            "background": instrument.background,
            "unknown_offset": instrument.offset,
            "mosaic": instrument.mosaic,
            instrument.axis.kind: instrument.axis.values,
        }
        with replacing(Path(folder, f"{self.key}.mat")) as partial:
            savemat(partial, {key: [] if value is None else value for key, value in arrays.items()})


class Benchmark:
    """A config's tasks as arrays, and the ranking of your answers among its reference scores.

    Parameters
    ----------
    config : str or path
        measured, paper, full, imaging, quick or a YAML file. A file's answers are ranked against the
        reference that it names in `against`, or else against the controls alone.
    tasks : list of str, optional
        Names of datasets, or `instrument/dataset`, with `*` for any text. All tasks by default.

    Examples
    --------
    >>> import numpy as np
    >>> suite = pl.Benchmark("quick", tasks=["gaussian"])
    >>> answers = {}
    >>> for fold in suite.folds():
    ...     signal = fold.test_readings - fold.instrument.background
    ...     answers[fold.key] = signal @ np.linalg.pinv(fold.instrument.response, 1e-2).T
    >>> board = suite.score(answers, name="least_squares")
    >>> "least_squares" in board["method"].values
    True
    """

    def __init__(
        self, config: str | os.PathLike[str] = "measured", tasks: str | Sequence[str] | None = None
    ) -> None:
        path = config_file(os.fspath(config))
        self._config = load_config(path)
        name = reference_name(self._config, path)
        self._reference = Results.read(reference_folder(name)) if name else None
        cases = [case for case, _ in cases_of(self._config)]
        if self._reference:
            ranked = cases_in(ranked_tasks(self._reference.scores))
            cases = [case for case in cases if case.key[:2] in ranked]
        patterns = [tasks] if isinstance(tasks, str) else tasks or ["*"]
        chosen = matching_tasks([case.key[:2] for case in cases], patterns)
        # Answers are wanted for the nominal readings only.
        plain: dict[str, Any] = {"scenarios": {}, "test_on": {}, "resolution": None, "without": {}}
        self._cases = {
            pair: [case.model_copy(update=plain) for case in cases if case.key[:2] == pair] for pair in chosen
        }
        self._instruments: dict[tuple[str, int], Instrument | None] = {}

    @property
    def tasks(self) -> list[str]:
        """Each task as `instrument/dataset`."""
        return list(map("/".join, self._cases))

    def __repr__(self) -> str:
        return f"Benchmark({self._config.name!r}, tasks={self.tasks})"

    def folds(self) -> Iterator[Fold]:
        """Go through the tasks' folds.

        Yields
        ------
        Fold
            One for each task, seed and fold, and for each noise level where a task has several.
        """
        for pair in self._cases:
            try:
                seeds = self._seeds(pair)
            except Skipped as reason:
                warn(f"{'/'.join(pair)} is left out: {reason}")
                continue
            for task in seeds:
                yield from _folds(task)

    def score(self, answers: Mapping[str, Any] | str | os.PathLike[str], name: str = "mine") -> pd.DataFrame:
        """Rank the answers among the methods that have scores on the same tasks.

        Parameters
        ----------
        answers : mapping or path
            An array (sample, band) under each fold's key, or a folder with a file KEY.mat, KEY.npy or
            KEY.csv for each. A spectrum that is not finite counts as failed, and is scored as zeros. Tasks
            without any answer are left out, with a warning.
        name : str
            The method's name on the board.

        Returns
        -------
        DataFrame
            The leaderboard, with the best `method` first. `error` is the geometric mean over the tasks, and
            `ratio` is that of the error over each task's lowest.
        """
        results = self.results(answers, name)
        if self._reference:
            results = self._reference.on_cases(results.datasets).updated(results)
        return leaderboard(results.scores.query("scenario == 'nominal'"), results.timings, self._config.error)

    def results(self, answers: Mapping[str, Any] | str | os.PathLike[str], name: str = "mine") -> Results:
        """The answers' own tables, like the workflow's. `.scores` has a row for each task and seed."""
        if name in (*CONTROLS, *(self._reference.scores["method"] if self._reference else ())):
            raise InputError(f"there is a method called {name} already; choose another name")
        given = answers if isinstance(answers, Mapping) else answer_files(Path(answers))
        parts, keys = [], []
        for pair in self._answered(given):
            seeds, scorers = self._seeds(pair), []
            for task in seeds:
                truth = measure(task.case, task.instrument, task.test)[1]
                scorers.append(Scorer(task.case, truth))
                scorers[-1].add(name, gathered(given, task.case, truth))
                scorers[-1].add_controls()
                keys += [key for key, *_ in fold_rows(task.case, truth)]
            parts.append(replace(pooled_results(scorers), datasets=_described(seeds)))
        prefixes = tuple(key_prefix(*case.key) for cases in self._cases.values() for case in cases)
        for key in given.keys() - set(keys):
            if str(key).startswith(prefixes):
                raise unknown_name("fold", key, keys)
        return Results.joined(parts)

    def _answered(self, answers: Mapping[str, Any]) -> list[tuple[str, str]]:
        answered = [
            pair
            for pair, cases in self._cases.items()
            if any(str(key).startswith(key_prefix(*case.key)) for case in cases for key in answers)
        ]
        if not answered:
            raise InputError("no answer belongs to these tasks; file each one under its fold's key")
        if others := ["/".join(pair) for pair in self._cases if pair not in answered]:
            warn(f"the ranking leaves out the tasks without answers: {', '.join(others)}")
        return answered

    def _seeds(self, pair: tuple[str, str]) -> list[Task]:
        """The task with each of its seeds, refused if its data are not those of the reference."""
        seeds = [make_task(case, self._instrument(case)) for case in self._cases[pair]]
        if self._reference:
            check_same_tasks(_described(seeds), self._reference.datasets)
        return seeds

    def _instrument(self, case: Case) -> Instrument | None:
        if (key := (case.instrument, case.seed)) not in self._instruments:
            self._instruments[key] = make_instrument(case)
        return self._instruments[key]


def _described(seeds: list[Task]) -> pd.DataFrame:
    rows = pd.DataFrame([describe_dataset(task.case, task.test) for task in seeds])
    return Results.of({"datasets": rows}).datasets


def _folds(task: Task) -> Iterator[Fold]:
    case, prepared = task.case, {}
    readings = measure(case, task.instrument, task.test)[0]
    for key, number, snr_db, rows in fold_rows(case, readings):
        if number not in prepared:
            prepared[number] = task.examples(number)
        known, examples = task.known[number], prepared[number]
        spectra, measurements = (
            known[name].values.copy() if known is not None and name in known else None
            for name in ("spectrum", "measurement")
        )
        groups = None if known is None else np.unique(known["group"], return_inverse=True)[1]
        stated = snr_db if case.state_noise and task.test.attrs["readings"] == "simulated" else None
        test_readings = readings["measurement"].values[rows]
        if side := readings.attrs.get("image_side"):
            test_readings = as_given(
                examples.instrument, test_readings.reshape(-1, side, side, test_readings.shape[1])
            )
        yield Fold(key, case.seed, examples.instrument, spectra, measurements, groups, stated, test_readings)
