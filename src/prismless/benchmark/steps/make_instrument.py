"""An instrument from its physics, from a design, or from a file. A device may also have no matrix."""

from typing import Any

import xarray as xr

from prismless.benchmark.job import Job
from prismless.datasets.catalog import DEVICES
from prismless.instruments.devices.filter_array import PAPER_AXIS, thin_film
from prismless.instruments.instrument import Instrument


def run(job: Job, spec: dict[str, Any], library: dict[str, Any] | None, seed: int) -> None:
    if spec["path"]:
        from prismless.files.instrument import read_response
        from prismless.files.options import Options

        instrument, turned = read_response(spec["path"], Options(**spec["reading"]))
        instrument = instrument.replace(physics=instrument.physics.assign_attrs(file_turned=int(turned)))
    elif library:
        instrument = _designed(job, spec, library, seed)
    elif spec["kind"] == "thin_film":
        instrument = thin_film(seed, spec["filters"], **_given(rounds=spec["rounds"]))
    else:
        from prismless.datasets.devices import load_device

        if spec["kind"] not in DEVICES or (measured := load_device(spec["kind"])) is None:
            return job.write("instrument", xr.Dataset(attrs={"device": spec["kind"]}))
        instrument = measured
    job.write("instrument", instrument.to_dataset().assign_attrs(device=spec["kind"] or ""))


def _designed(job: Job, spec: dict[str, Any], library: dict[str, Any], seed: int) -> Instrument:
    from prismless.benchmark.spectra import load_spectra
    from prismless.datasets.splits import split
    from prismless.instruments.filter_design.optimise import design

    dataset = load_spectra(library, thin_film(seed, 1, rounds=0), seed)
    training = dataset["spectrum"].values[split(dataset, 1, seed)[0].train]
    options = _given(**spec["design"] | {"dataset": None})
    return design(training, PAPER_AXIS, spec["filters"], seed=seed, progress=job.progress, **options)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
