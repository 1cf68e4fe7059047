"""What a job is built on: the source files that its module imports, and the content of its files."""

import ast
import hashlib
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path


@cache
def sources(*modules: str, unused: tuple[str, ...] = ()) -> list[str]:
    """The files of `modules` and of all that they import, directly or not, from their own packages.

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
    return sorted(map(str, found.values()))


def content_hash(paths: Iterable[str]) -> str:
    """Changes with the files' bytes, whatever their dates."""
    return hashlib.sha256(b"".join(map(_digest, paths))).hexdigest()[:16]


@cache
def _digest(path: str) -> bytes:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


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
    for node in _statements(ast.parse(path.read_bytes())):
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
