"""What a spectrometer measures, and models of two kinds of device."""

from importlib import import_module
from typing import Any

import lazy_loader

# Users find these here, beside the instruments that they make.
_CALIBRATION = ["calibrate", "combine", "describe", "from_scan", "held_out_readings"]
_own, _, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [*_names, *_CALIBRATION]


def __getattr__(name: str) -> Any:
    return getattr(import_module("prismless.calibration"), name) if name in _CALIBRATION else _own(name)


def __dir__() -> list[str]:
    return __all__
