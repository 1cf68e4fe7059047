"""Imports run one way: a package uses only those before it, and no files import each other in a circle."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import prismless

ROOT = Path(prismless.__file__).parent
ORDER = [
    "errors",
    "arrays",
    "optics",
    "solvers",
    "instruments",
    "calibration",
    "files",
    "datasets",
    "methods",
    "images",
    "model",
    "analysis",
    "benchmark",
    "report",
    "cli",
]
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imported_by(path):
    """Imports inside functions and those for type checking count too."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            for alias in node.names:
                yield name if (name := f"{node.module}.{alias.name}") in MODULES else node.module


IMPORTS = {name: MODULES.keys() & set(imported_by(path)) for name, path in MODULES.items()}


def test_no_package_imports_a_later_one():
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == set(ORDER[1:])

    def rank(module):
        package = [*module.split("."), None][1]
        return ORDER.index(package) if package in ORDER else len(ORDER)

    # The commands are users of the whole library.
    users = [name for name in IMPORTS if rank(name) < ORDER.index("cli")]
    assert not [(name, other) for name in users for other in IMPORTS[name] if rank(other) > rank(name)]


def test_no_files_import_each_other_in_a_circle():
    # Sorting raises CycleError, with the circle.
    assert len(list(TopologicalSorter(IMPORTS).static_order())) == len(MODULES)
