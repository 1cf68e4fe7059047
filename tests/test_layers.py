"""Imports run one way: a package uses only those before it."""

import ast
from pathlib import Path

import prismless

ORDER = [
    "errors",
    "arrays",
    "optics",
    "solvers",
    "instruments",
    "files",
    "datasets",
    "methods",
    "benchmark",
    "report",
    "cli",
]


def packages_imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                top, *rest = f"{prefix}{alias.name}".split(".")
                if top == "prismless":
                    yield rest[0]


def test_no_package_imports_a_later_one():
    root = Path(prismless.__file__).parent
    assert {path.parent.name for path in root.glob("*/__init__.py")} == set(ORDER[1:])
    upward = [
        (str(path.relative_to(root)), imported)
        for place, package in enumerate(ORDER)
        for path in (root / package).rglob("*.py")
        for imported in packages_imported(path)
        if imported not in ORDER[: place + 1]
    ]
    assert not upward
