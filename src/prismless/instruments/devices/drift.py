"""The response of a device whose optics have moved from their design."""

import numpy as np

from prismless.arrays.axis import SpectralAxis
from prismless.arrays.types import Floats
from prismless.instruments.devices import fabry_perot, filter_array
from prismless.instruments.instrument import Instrument


def recomputed(
    instrument: Instrument,
    thickness_tolerance_nm: float,
    angle_deg: float,
    gap_drift_nm: float,
    oversampling: int,
    rng: np.random.Generator,
) -> Instrument:
    """`instrument` plus the change that its physical model predicts, which leaves a calibration in place."""
    axis, physics = instrument.axis, instrument.physics
    places = (np.arange(oversampling * len(axis)) + 0.5) / oversampling
    fine = axis
    if oversampling > 1:
        fine = SpectralAxis(np.interp(places, np.arange(len(axis) + 1), axis.edges), axis.kind)
    # A spectrum is known at the bands only; between them it is taken to be a cubic spline.
    to_bands = _spline(axis.values, np.eye(len(axis)), fine.values).T * fine.widths[:, None]

    if physics.attrs["model"] == filter_array.MODEL:
        design = physics["thickness"].values
        made = np.maximum(design + thickness_tolerance_nm * rng.standard_normal(design.shape), 0)
        actual = filter_array.transmission(made * (design > 0), fine, angle_deg).transmittance @ to_bands
        nominal = filter_array.transmission(design, axis).transmittance * axis.widths
        return instrument.replace(response=instrument.response + actual - nominal)

    gaps, sensor = physics["gap"].values, physics["sensor_response"].values
    bow_nm, brightness = physics.attrs["bow_nm"], physics.attrs["emission"]
    errors = thickness_tolerance_nm * rng.standard_normal(fabry_perot.LAYERS)
    moved = fabry_perot.interferometer(gaps + gap_drift_nm, fine, angle_deg, bow_nm, errors)
    designed = fabry_perot.interferometer(gaps, axis, 0.0, bow_nm)
    response = moved.transmittance @ to_bands - designed.transmittance * axis.widths
    emission = brightness * (
        fabry_perot.self_emission(moved, fine) @ to_bands
        - fabry_perot.self_emission(designed, axis) * axis.widths
    )
    return instrument.replace(
        response=instrument.response + response * sensor, background=instrument.background + emission @ sensor
    )


def shifted(response: Floats, axis: SpectralAxis, shift_nm: float) -> Floats:
    """Each row moved towards longer wavelengths. The band at the edge that it leaves keeps its value."""
    origins = np.clip(axis.nm - shift_nm, axis.nm.min(), axis.nm.max())
    return _spline(axis.nm, response / axis.widths, origins) * axis.widths


def _spline(known: Floats, rows: Floats, wanted: Floats) -> Floats:
    from scipy.interpolate import CubicSpline

    order = np.argsort(known)
    return CubicSpline(known[order], rows[:, order], axis=1)(wanted)
