"""Random streams that derive from names, so that adding one changes no other."""

import hashlib

import numpy as np


def named_rng(*names: object) -> np.random.Generator:
    digest = hashlib.sha256("\0".join(map(str, names)).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16], "big"))
