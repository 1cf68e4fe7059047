"""Models as netCDF files: arrays and JSON, so that loading one runs no code."""

import json
from collections.abc import Callable
from dataclasses import asdict
from typing import TypeVar

import xarray as xr

from prismless.arrays.atomic import PathLike
from prismless.arrays.netcdf import FORMAT_VERSION, is_sealed, own_dimensions, read_netcdf
from prismless.errors import InputError
from prismless.instruments.instrument import Instrument
from prismless.methods import registry
from prismless.model.fitted import Fitted, read_levels

_STATE = "state."
_EXAMPLES = {"examples": ("example", "band"), "example_readings": ("example", "channel")}
Kind = TypeVar("Kind", bound=Fitted)


def to_dataset(model: Fitted) -> xr.Dataset:
    dataset = model.instrument.to_dataset()
    dataset["reading_moment"] = (("row", "other_row"), model.reading_moment, {"units": "1"})
    dataset.update(
        {
            _STATE + name: (own_dimensions(name, values), values, {"units": "1"})
            for name, values in model.state.items()
        }
    )
    for name, dims in _EXAMPLES.items():
        if (values := getattr(model, name)) is not None:
            dataset[name] = (dims, values, {"units": "1"})
    return dataset.assign_attrs(
        method=model.name,
        # Every setting is stored, so that a later change of a default leaves the model as it was.
        settings=model.method.model_dump_json(),
        given_settings=json.dumps(sorted(model.method.model_fields_set)),
        levels=json.dumps([asdict(level) for level in model.levels]),
        seed=model.seed,
        reading_scale=model.reading_scale,
    )


def from_dataset(kind: type[Kind], dataset: xr.Dataset) -> Kind:
    attrs = dataset.attrs
    settings, given = json.loads(attrs["settings"]), set(json.loads(attrs["given_settings"]))
    version = attrs.get("prismless_format", FORMAT_VERSION)
    if outdated := version < 3 and attrs["method"] in ("gp", "auto"):
        from prismless.model import migration

        settings = migration.upgraded_settings(settings, given, version)
    method = registry.create(attrs["method"], **settings)
    method = method.model_construct(given, **dict(method))
    state = {
        str(name)[len(_STATE) :]: dataset[name].values for name in dataset if str(name).startswith(_STATE)
    }
    levels = read_levels(attrs["levels"])
    instrument = Instrument.from_dataset(dataset)
    model = kind(
        attrs["method"],
        method,
        instrument,
        state,
        dataset["reading_moment"].values,
        levels,
        int(attrs["seed"]),
        float(attrs.get("reading_scale", 1.0)),
        *(dataset[name].values if name in dataset else None for name in _EXAMPLES),
    )
    return migration.upgraded(model, version) if outdated else model


def read(kind: type[Kind], path: PathLike, use: Callable[[Kind], object]) -> Kind:
    """The model in a file. `use` runs a model once."""
    dataset = read_netcdf(path)
    if "levels" not in dataset.attrs:
        hint = "; it holds an instrument, so fit a method to it" if "response" in dataset else ""
        raise InputError(f"{path}: not a prismless model{hint}")
    # Nobody can tell from a spectrum that a model's numbers have changed, so a model must keep its seal.
    predates_seals = dataset.attrs.get("prismless_format") == 1
    if not (predates_seals or is_sealed(path)):
        raise InputError(
            f"{path}: the model is damaged, or another program has rewritten it: its checksum is gone. "
            "Use the file as prismless saved it"
        )
    try:
        model = from_dataset(kind, dataset)
        if predates_seals:  # Only using such a model shows a missing array.
            use(model)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path}: the model is damaged ({' '.join(str(error).split())})") from None
    return model
