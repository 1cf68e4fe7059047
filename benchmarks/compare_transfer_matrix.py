"""Transmittance of 22-layer Si3N4/SiO2 stacks at 350 wavelengths, in double precision."""

from collections.abc import Iterator

import numpy as np
import tmm
import tmm_fast
from harness import Row, timed

from prismless.arrays.types import Floats
from prismless.optics.materials import indices
from prismless.optics.transfer_matrix import stack_power

NM = np.arange(500.0, 850.0)
STACKS = 36


def rows() -> Iterator[Row]:
    media = indices(["air", *["Si3N4", "SiO2"] * 11, "SiO2"], NM)
    thickness = np.random.default_rng(0).uniform(50, 300, (STACKS, 22))
    bounded = np.pad(thickness, ((0, 0), (1, 1)), constant_values=np.inf)
    repeated = np.tile(media, (STACKS, 1, 1))
    stack_power(media, thickness, NM)
    found, ours = timed(lambda: stack_power(media, thickness, NM, polarisation="TE").transmittance, 20)

    def fast() -> Floats:
        return tmm_fast.coh_tmm("s", repeated, 1e-9 * bounded, np.zeros(1), 1e-9 * NM)["T"][:, 0]

    def plain() -> Floats:
        return np.array(
            [[tmm.coh_tmm("s", n, bounded[0], 0, nm)["T"] for n, nm in zip(media.T, NM, strict=True)]]
        )

    for peer, work, target in (("`tmm-fast`", fast, 20), ("`tmm`", plain, None)):
        expected, theirs = timed(work, 5)
        difference = np.abs(found[: len(expected)] - expected).max()
        yield Row(
            "transfer matrix, 22 layers x 350 wavelengths, a stack",
            peer,
            ours / STACKS,
            theirs / len(expected),
            f"differs by at most {difference:.0e}",
            target,
        )
