"""Calibration: one model of a device's errors (`model`), and the kinds of data that fit it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
