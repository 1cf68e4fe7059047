"""Methods by name: the presets of every module in `families`, and those of other packages."""

import importlib
import pkgutil
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from prismless.errors import unknown_name, validating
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
    if name in _built_in():
        return _built_in()[name]
    for entry in entry_points(group=ENTRY_POINT_GROUP, name=name):
        return entry.load()
    raise unknown_name("method", name, names())


def presets() -> dict[str, Preset]:
    return {name: preset(name) for name in names()}


def create(name: str, /, **settings: Any) -> Method:
    """The named method, with `settings` in place of its defaults."""
    chosen = preset(name)
    for key in settings.keys() - chosen.method.model_fields.keys():
        raise unknown_name(f"setting of {name}", key, chosen.method.model_fields)
    with validating(f"{name}: setting "):
        return chosen.method(**{**chosen.settings, **settings})
