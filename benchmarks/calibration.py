"""How much of a fault's harm calibration undoes: a method's error over its error with the true matrix.

python benchmarks/calibration.py [--method auto] [--draws 10] [--library usgs] [TASK ...]

A model is fitted to each calibrated instrument. To save time, the true matrix borrows the given one's model.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

import prismless as pl
from prismless.arrays.profiles import gaussian
from prismless.arrays.resample import spectra_on
from prismless.arrays.rows import rms
from prismless.arrays.types import Floats
from prismless.instruments import Instrument, Scenario
from prismless.instruments.noise import simulate
from prismless.instruments.response_curve import ResponseCurve

SNR_DB = 50
Rng = np.random.Generator
# From the given instrument, a library, other spectra like it and a generator: the true and repaired devices.
Task = Callable[[Instrument, Any, Floats, Rng], tuple[Instrument, Instrument]]


def read(device: Instrument, spectra: Floats, rng: Rng) -> Floats:
    linear = simulate(device, spectra, SNR_DB, rng)
    return linear if device.sensor.curve is None else device.sensor.curve.counts(linear)


def lamp(lines: bool, frames: int) -> Task:
    def task(given: Instrument, library: Any, unseen: Floats, rng: Rng) -> tuple[Instrument, Instrument]:
        true = Scenario(wavelength_shift_nm=0.5, gain_error=rng.uniform(0.01, 0.03)).device(given, rng)
        nm = given.axis.nm
        centres = nm.min() + np.ptp(nm) * rng.uniform(0.05, 0.95, (6, 1))
        light = (
            rng.uniform(0.2, 1, 6) @ gaussian((nm - centres) / 3)
            if lines
            else gaussian((nm / nm.max() - 1.2) / 0.8)
        )
        return true, pl.calibrate(given, light, read(true, np.tile(light, (frames, 1)), rng))

    return task


def unknown_light(given: Instrument, library: Any, unseen: Floats, rng: Rng) -> tuple[Instrument, Instrument]:
    true = Scenario(gain_error=0.01).device(given, rng)
    readings = read(true, rng.permutation(unseen)[:300], rng)
    return true, pl.calibrate(given, measurements=readings, library=library)


def thickness(given: Instrument, library: Any, unseen: Floats, rng: Rng) -> tuple[Instrument, Instrument]:
    true, references = Scenario(thickness_tolerance_nm=1).device(given, rng), rng.permutation(unseen)[:25]
    return true, pl.calibrate(given, references, read(true, references, rng))


def scan(given: Instrument, library: Any, unseen: Floats, rng: Rng) -> tuple[Instrument, Instrument]:
    nm = np.arange(given.axis.nm.min(), given.axis.nm.max(), 2.0)
    power, lines = 3 - 2 * np.cos(np.linspace(0, 4.5, len(nm))), gaussian((given.axis.nm - nm[:, None]) / 4)
    readings = given.measure(lines * (power / (lines @ given.axis.widths))[:, None])
    readings *= 1 + 0.005 * rng.standard_normal(readings.shape)
    return given, pl.instruments.from_scan(readings, wavelength=nm, power=power, dark=0, linewidth=4)


def two_lamps(given: Instrument, library: Any, unseen: Floats, rng: Rng) -> tuple[Instrument, Instrument]:
    """A unit with gain errors of 8% and shifts of 3 nm; one reading each of a smooth lamp and a white LED."""
    nm, errors = given.axis.nm, rng.standard_normal((2, given.channels, 1))
    true = pl.instruments.device_of(given).at({"gain": 0.08 * errors[0], "channel_shift": 3 * errors[1]})
    true = true.replace(uncertainty=None)
    lamps = np.array([gaussian((nm - 900) / 500), gaussian((nm - 450) / 22) + gaussian((nm - 580) / 130)])
    return true, pl.calibrate(given, lamps, read(true, lamps, rng))


def curve(given: Instrument, library: Any, unseen: Floats, rng: Rng) -> tuple[Instrument, Instrument]:
    """A sensor that reads a tenth too little of the brightest spectrum, and 40 pairs."""
    bend = ResponseCurve(terms=(1 / 9,), full_scale=0.9 * given.measure(unseen).max())
    true = given.replace(sensor=pl.Sensor(curve=bend), uncertainty=None)
    references = rng.permutation(unseen)[:40]
    return true, pl.calibrate(given, references, read(true, references, rng))


TASKS: dict[str, Task] = {
    "lines": lamp(True, 8),
    "lines_once": lamp(True, 1),
    "smooth": lamp(False, 8),
    "unknown_light": unknown_light,
    "thickness": thickness,
    "scan": scan,
    "two_lamps": two_lamps,
    "curve": curve,
}
ONLY_ON = {"thickness": ["thin_film"], "two_lamps": ["as7341"]}


def ratios(name: str, given: Instrument, options: argparse.Namespace) -> Floats:
    """The mean error without repair and with it, over that with the true matrix."""
    dataset = pl.datasets.load(options.library, given.axis, seed=100, count=1000)
    part = pl.datasets.split(dataset, 3, seed=100)[0]
    library, unseen = dataset.isel(sample=part.train), dataset["spectrum"].values[part.validation]

    def fit(instrument: Instrument) -> pl.Model:
        settings = {"effort": options.effort} if options.method == "auto" else {}
        return pl.fit(options.method, instrument, library, snr_db=SNR_DB, **settings)

    nominal = fit(given)
    errors = np.zeros(3)
    for draw in range(options.draws):
        rng = np.random.default_rng(100 + draw)
        true, repaired = TASKS[name](given, library, unseen, rng)
        test = dataset.isel(sample=rng.choice(part.test, options.spectra, replace=False))
        readings = read(true, test["spectrum"].values, rng)
        for column, model in enumerate((nominal, fit(repaired), replace(nominal, instrument=true))):
            # A scan has bands of its own, so all are compared on those.
            found = spectra_on(repaired.axis, model.reconstruct(readings))
            errors[column] += rms(found - spectra_on(repaired.axis, test)).mean()
    return errors[:2] / errors[2]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--devices", nargs="+", default=["thin_film", "best_filters", "imec", "nir_filters"])
    for flag, default in {
        "method": "auto",
        "library": "usgs",
        "draws": 10,
        "spectra": 24,
        "effort": 0.2,
    }.items():
        parser.add_argument(f"--{flag}", default=default, type=type(default))
    options = parser.parse_args()
    print("| task | device | not repaired | calibrated |\n| --- | --- | --- | --- |")
    for name in options.tasks:
        for device in ONLY_ON.get(name, options.devices):
            given = pl.instruments.thin_film() if device == "thin_film" else pl.datasets.load_device(device)
            print(
                "| {} | {} | {:.2f} | {:.2f} |".format(name, device, *ratios(name, given, options)),
                flush=True,
            )
