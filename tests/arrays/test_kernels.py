"""Cached kernels follow edits to other files, and run where no cache can be written."""

import importlib
import sys

import numba
import pytest

HEAD = "from prismless.arrays.kernels import compiler\n"
FILES = {
    "toy_constants": "from collections import namedtuple\nSCALE = 2\nPair = namedtuple('Pair', 'a b')",
    "toy_callee": HEAD
    + "from toy_constants import SCALE, Pair\n"
    + "@compiler(inner=True)\ndef inner(x): return SCALE * Pair(x, 100).a + 1",
    "toy_caller": HEAD + "from toy_callee import inner\n@compiler()\ndef outer(x): return inner(x)",
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Imports the files afresh, and gives the answer and whether it came from the cache."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def run(old="", new=""):
        for name, text in FILES.items():
            path, edited = tmp_path / f"{name}.py", text.replace(old, new)
            if not path.exists() or path.read_text() != edited:  # older numba goes by a file's time
                path.write_text(edited)
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        outer = importlib.import_module("toy_caller").outer
        return outer(10), bool(outer.stats.cache_hits)

    return run


def test_an_edit_to_another_file_reaches_a_cached_kernel(run):
    assert run() == (21, False)
    assert run() == (21, True)
    assert run("+ 1", "+ 5") == (25, False)
    assert run("SCALE = 2", "SCALE = 3") == (31, False)
    assert run("'a b'", "'b a'") == (201, False)


@pytest.mark.skipif(sys.platform == "win32", reason="the user's cache does not follow HOME")
def test_kernels_run_with_nowhere_to_write(run, tmp_path, monkeypatch):
    # A file in a folder's place stops root too, which permissions do not.
    (tmp_path / "__pycache__").touch()
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    assert run() == run() == (21, False)
