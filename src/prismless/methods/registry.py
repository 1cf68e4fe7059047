"""Methods by name: the presets of every module in `families`, and those of other packages.

A class that has no preset is named `module:Class`. Only `resolve` imports it, so that loading a model, which
asks for its method by name, runs no code that the file chooses.
"""

import importlib
import pkgutil
import sys
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from prismless.errors import InputError, unknown_name, validating
from prismless.methods import families
from prismless.methods.contract import Method, Preset

ENTRY_POINT_GROUP = "prismless.methods"


@cache
def _built_in() -> dict[str, Preset]:
    found: dict[str, Preset] = {}
    for module in pkgutil.iter_modules(families.__path__, f"{families.__name__}."):
        found |= importlib.import_module(module.name).PRESETS
    return found


def names() -> list[str]:
    return sorted({*_built_in(), *entry_points(group=ENTRY_POINT_GROUP).names})


def preset(name: str) -> Preset:
    """The Preset of this name. A Method subclass that is already imported is found as `module:Class`."""
    if name in _built_in():
        return _built_in()[name]
    for entry in entry_points(group=ENTRY_POINT_GROUP, name=name):
        return entry.load()
    for method in _subclasses(Method)[::-1]:
        if name == _name_of(method):
            return Preset(method, (method.__doc__ or name).strip().splitlines()[0])
    if ":" in name:
        raise InputError(f"the method {name} is not defined: import it first, or name it in an entry point")
    raise unknown_name("method", name, names())


def presets() -> dict[str, Preset]:
    """List the methods that can be named.

    Returns
    -------
    dict
        Each Preset by name: those of prismless, and those that other packages declare as entry points.
    """
    return {name: preset(name) for name in names()}


def create(name: str, /, **settings: Any) -> Method:
    """The named method, with `settings` in place of its defaults."""
    return _configured(name, preset(name), settings)


def _configured(name: str, chosen: Preset, settings: dict[str, Any]) -> Method:
    for key in settings.keys() - chosen.method.model_fields.keys():
        raise unknown_name(f"setting of {name}", key, chosen.method.model_fields)
    with validating(f"{name}: setting "):
        return chosen.method(**{**chosen.settings, **settings})


def chosen(method: str | Method | type[Method], settings: dict[str, Any]) -> tuple[str, Method]:
    """The name and the Method for what a user passes to `fit`."""
    if isinstance(method, str):
        name = resolve(method)
        return name, create(name, **settings)
    kind = method if isinstance(method, type) else type(method)
    if not issubclass(kind, Method):
        raise InputError(f"method must be a name or a Method; it is {method!r}")
    given = (
        {key: getattr(method, key) for key in method.model_fields_set} if isinstance(method, Method) else {}
    )
    configured = _configured(_name_of(kind), Preset(kind, "", given), settings)
    # Several presets can share a class, so the settings say which of them this is.
    for name, each in _built_in().items():
        if each.method is kind and each.settings.items() <= dict(configured).items():
            return name, configured
    return _name_of(kind), configured


def located(spec: str, folder: Path = Path()) -> str:
    """`spec`, with the full path of its file if it names one in `folder`."""
    module, _, member = spec.rpartition(":")
    file = Path(folder, module if module.endswith(".py") else f"{module}.py")
    return f"{file.absolute()}:{member}" if module and (file.is_file() or module.endswith(".py")) else spec


def resolve(spec: str) -> str:
    """The name of the method `module:Class` or `file.py:Class`, which this imports. Other names pass."""
    if ":" not in spec:
        return spec
    module, _, member = located(spec).rpartition(":")
    if (file := Path(module)).suffix == ".py":
        if not file.is_file():
            raise InputError(f"{spec}: there is no file {file}")
        module = file.stem
        sys.path += [] if str(file.parent) in sys.path else [str(file.parent)]
    try:
        found = importlib.import_module(module)
    except (ImportError, SyntaxError, ValueError) as error:
        raise InputError(f"{spec}: {error}") from None
    if file.suffix == ".py" and Path(found.__file__ or "").resolve() != file.resolve():
        raise InputError(f"{spec}: another module is called {module}; rename the file")
    method = getattr(found, member, None)
    if not (isinstance(method, type) and issubclass(method, Method)):
        raise InputError(f"{spec}: {module} has no subclass of prismless.methods.Method called {member}")
    return _name_of(method)


def _name_of(method: type[Method]) -> str:
    return f"{method.__module__}:{method.__qualname__}"


def _subclasses(parent: type) -> list[type[Method]]:
    children: list[Any] = parent.__subclasses__()
    return [each for child in children for each in (child, *_subclasses(child))]
