"""Every public name says what it takes and returns, and the examples in its docstring run."""

import doctest
import inspect

import pytest
from numpydoc.docscrape import NumpyDocString

import prismless as pl

PACKAGES = (pl, pl.instruments, pl.files, pl.datasets, pl.methods, pl.solvers)
NAMES = {
    f"{package.__name__}.{name}": getattr(package, name) for package in PACKAGES for name in package.__all__
}
NAMES |= {f"Model.{name}": getattr(pl.Model, name) for name in ("reconstruct", "reconstruct_image")}
NAMES |= {f"Benchmark.{name}": getattr(pl.Benchmark, name) for name in ("folds", "score")}
FUNCTIONS = {name: each for name, each in NAMES.items() if inspect.isfunction(each)}
CLASSES = {name: each for name, each in NAMES.items() if inspect.isclass(each)}
MAIN = ("Instrument", "fit", "Model", "calibrate", "evaluate", "datasheet")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_describes_its_parameters_and_its_result(name):
    sections, signature = NumpyDocString(inspect.getdoc(FUNCTIONS[name])), inspect.signature(FUNCTIONS[name])
    entries = sections["Parameters"] + sections["Other Parameters"]
    described = {word.strip(" *") for entry in entries for word in entry.name.split(",")}
    assert described == set(signature.parameters) - {"self"}
    assert signature.return_annotation in (None, "None") or sections["Returns"] or sections["Yields"]


@pytest.mark.parametrize("name", FUNCTIONS | CLASSES)
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert NAMES[name].__doc__
    examples = doctest.DocTestParser().get_doctest(NAMES[name].__doc__, {"pl": pl}, name, None, None)
    outcome = doctest.DocTestRunner().run(examples)
    assert not outcome.failed and (outcome.attempted or name.removeprefix("prismless.") not in MAIN)
