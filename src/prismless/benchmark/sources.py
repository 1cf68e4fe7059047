"""What a job is built on: the code that its module imports, and the content of its data files.

Snakemake notices neither an edit to an imported module, nor a file that an older one has replaced.
"""

import ast
import hashlib
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path


@cache
def sources(*modules: str, unused: tuple[str, ...] = ()) -> dict[str, Path]:
    """The file of each of `modules`, and of all that they import, directly or not, from their own packages.

    unused: packages whose imports a job is known not to reach.
    """
    packages = {module.partition(".")[0] for module in modules}
    found: dict[str, Path] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        wanted = module.partition(".")[0] in packages and not module.startswith(unused)
        if wanted and module not in found and (path := _file(module)):
            found[module] = path
            waiting += _imports(module, path)
    return dict(sorted(found.items()))


def code_hash(files: dict[str, Path]) -> str:
    """Changes with what the code does, and not with its comments, docstrings or layout."""
    return hashlib.sha256(b"".join(map(_code_digest, files.values()))).hexdigest()[:16]


def imports(files: dict[str, Path], package: str) -> bool:
    """Whether any of these modules can import `package`."""
    return any(package in _imports(module, path) for module, path in files.items())


def content_hash(paths: Iterable[str | Path]) -> str:
    """Changes with the files' bytes, whatever their dates."""
    return hashlib.sha256(b"".join(map(_digest, paths))).hexdigest()[:16]


@cache
def _digest(path: str | Path) -> bytes:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


@cache
def _code_digest(path: Path) -> bytes:
    tree = _parsed(path)
    for node in _statements(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _is_docstring(statement)]
    return hashlib.sha256(ast.dump(tree).encode()).digest()


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


@cache
def _parsed(path: Path) -> ast.Module:
    return ast.parse(path.read_bytes())


@cache
def _file(module: str) -> Path | None:
    """Where a module lies, without importing its parents. None if the name is not a module's."""
    top, *rest = module.split(".")
    spec = find_spec(top)
    if spec is None or spec.origin is None:
        return None
    if not rest:
        return Path(spec.origin)
    stems = [Path(folder, *rest) for folder in spec.submodule_search_locations or ()]
    candidates = [path for stem in stems for path in (stem / "__init__.py", stem.with_suffix(".py"))]
    return next(filter(Path.is_file, candidates), None)


@cache
def _imports(module: str, path: Path) -> list[str]:
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    names = []
    for node in _statements(_parsed(path)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            names += [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
    return names


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Every statement that can run, inside functions too."""
    if isinstance(node, ast.If) and getattr(node.test, "id", None) == "TYPE_CHECKING":
        return
    yield node
    for block in ("body", "orelse", "handlers", "finalbody", "cases"):
        for child in getattr(node, block, ()):
            yield from _statements(child)
