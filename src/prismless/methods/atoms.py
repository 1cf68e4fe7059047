"""Fixed dictionaries (band, atom)."""

from collections.abc import Sequence

import numpy as np

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.profiles import gaussian
from prismless.arrays.rows import unit_rows
from prismless.arrays.types import Floats
from prismless.instruments.instrument import Instrument

# The grid of Kim, Park and Lee, in whose bands the widths of their Gaussians are given.
_PAPER_BANDS = 350
_THERMAL_NM = (2_500, 100_000)
# In bands. Narrower Gaussians fall between the bands of an uneven grid.
_NARROWEST = 0.5
# The resolution of an instrument that states none, as a share of its range divided by its channels.
_WIDTH_IN_CHANNELS = 0.75
# Gaussians this many to a width add up to a flat spectrum without ripple.
_ATOMS_A_WIDTH = 3
# An atom for each band costs the square of the bands. Beyond this many, atoms that add nothing are left out.
_AMPLE_ATOMS = 512


def unit_columns(atoms: Floats) -> Floats:
    return unit_rows(atoms.T).T


def gaussians(axis: SpectralAxis, centres: Floats, widths: Floats) -> Floats:
    """Unit peaks. Centres and full widths at half maximum are in mean band spacings."""
    return gaussian((axis.in_steps[:, None] - centres) / np.maximum(widths, _NARROWEST), reach=5)


def spaced_gaussians(axis: SpectralAxis, width: float) -> Floats:
    """Gaussians of one width in bands, close enough together to add up to a line anywhere."""
    # Some lie beyond the ends, or a penalty would pull the spectrum down there.
    step, beyond = max(width / _ATOMS_A_WIDTH, 1), int(2 * width / _ATOMS_A_WIDTH)
    count = int(np.ceil((len(axis) - 1 + 2 * beyond) / step)) + 1
    return gaussians(axis, np.linspace(-beyond, len(axis) - 1 + beyond, count), np.array(width))


def line_shapes(axis: SpectralAxis, widths: Sequence[float]) -> Floats:
    """Kim, Park and Lee's basis: evenly spaced Gaussians of each width, as many in all as there are bands.

    widths: in bands of a 350-band grid, and scaled in proportion on any other.
    """
    bands, sizes = len(axis), np.sort(widths) * len(axis) / _PAPER_BANDS
    # Spacing is in proportion to width, so that all widths overlap their neighbours alike.
    total = bands // _stride(bands, 1 / (1 / sizes).sum())
    counts = np.diff(np.round(np.cumulative_sum(total / sizes, include_initial=True) / (1 / sizes).sum()))
    centres = [np.linspace(0, bands - 1, max(int(count), 2)) for count in counts]
    return np.hstack([gaussians(axis, *row) for row in zip(centres, sizes, strict=True)])


def resolution_elements(instrument: Instrument, factor: float) -> Floats:
    """Larsen's dictionary: a Gaussian on each band, `factor` times as wide as the resolution there."""
    axis = instrument.axis
    if "resolution" in instrument.physics:
        widths = instrument.physics["resolution"].values / np.abs(np.diff(axis.values).mean())
    else:
        widths = np.full(len(axis), max(_WIDTH_IN_CHANNELS * len(axis) / instrument.channels, 1))
    stride = _stride(len(axis), factor * widths.min())
    kept = np.linspace(0, len(axis) - 1, len(axis) // stride).round().astype(int)
    # The factor gives each atom the weight of those that it stands for, so that a ridge keeps its meaning.
    return np.sqrt(stride) * unit_columns(gaussians(axis, axis.in_steps[kept], factor * widths[kept]))


def _stride(bands: int, width: float) -> int:
    """How many bands can share one Gaussian of this width. It is 1 except on fine grids."""
    return max(min(bands // _AMPLE_ATOMS, int(width / _ATOMS_A_WIDTH)), 1)


def transmissions(instrument: Instrument) -> Floats:
    """Each channel's transmission without the sensor's response, where that is known, or else its row."""
    known = "transmission" in instrument.physics
    return unit_columns((instrument.physics["transmission"].values if known else instrument.response).T)


def black_bodies(axis: SpectralAxis, kelvin: Floats) -> Floats:
    from prismless.optics.planck import exitance_on

    return unit_columns(exitance_on(axis, kelvin).T)


def not_thermal(axis: SpectralAxis) -> str | None:
    """Why Planck curves of everyday temperatures have no meaning on this axis, if so."""
    if _THERMAL_NM[0] <= np.median(axis.nm) <= _THERMAL_NM[1]:
        return None
    return f"Planck curves model the thermal infrared, and the instrument has {axis}"
