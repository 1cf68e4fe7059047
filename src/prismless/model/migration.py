"""Models of `gp` and `auto` that an earlier release stored, brought up to date as they are read.

The bumps of `gp` and the features of the gate have changed since format 2, so both are fitted again from the
examples that the model holds. What `peaks`, the network and the regression learned is kept.
"""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from prismless.arrays.types import Floats
from prismless.methods.contract import State
from prismless.methods.families.auto.gate import Gate
from prismless.methods.families.auto.method import EXPERTS, Auto, part, prefixed
from prismless.methods.families.gp.method import bump_state
from prismless.methods.sensing import unit_readings
from prismless.model.examples import prepare
from prismless.model.fitted import Fitted
from prismless.model.tuning import Tuner, training_of

Kind = TypeVar("Kind", bound=Fitted)
# The experts of format 2, in their order. Format 1 had the first three.
_FORMER_EXPERTS = ("gp", "peaks", "unrolled", "neighbours", "regression", "nnls", "wiener")


def upgraded_settings(settings: dict[str, Any], given: set[str], version: int) -> dict[str, Any]:
    """The stored settings, less the former defaults that would now mean something else."""
    outdated = ({"bias", "steps"} if version == 1 else {"bias"}) - given
    kept = {name: value for name, value in settings.items() if name not in outdated}
    return kept | ({"bias": _of_present_experts(kept["bias"])} if "bias" in kept else {})


def upgraded(model: Kind, version: int) -> Kind:
    """The model that a file of this format stands for."""
    state = model.state
    # Fitting again would hide that a file of format 1, which has no checksum, has lost an array.
    if missing := {"bump_variances", "signed"} - state.keys():
        raise KeyError(min(missing))
    # A tuned `bias` belongs to the gate that it was tuned for.
    levels = [
        replace(level, settings={name: value for name, value in level.settings.items() if name != "bias"})
        for level in model.levels
    ]
    model = replace(model, levels=tuple(levels))
    examples = unit_readings(model.sensing.matrix, state["examples"]) if "examples" in state else None
    if version == 1 or (isinstance(model.method, Auto) and not part("calibration", state)):
        return _fitted_again(model, examples, tune=version == 1)
    # A gate that was trained on real pairs is kept: a model holds neither all its pairs nor their groups.
    state = _with_present_features(state) if isinstance(model.method, Auto) else state
    return replace(model, state=state | bump_state(model.sensing, examples, model.seed))


def _with_present_features(state: State) -> State:
    """The state of `auto`, in which each feature that is gone has left its slopes to one that tracks it."""
    gate = Gate.of(part("gate", state))
    slopes = gate.slopes.copy()
    for gone, kept in {"verdict": "lead", "loud_noise": "noise", "peaks_noise": "noise"}.items():
        if gone in gate.names:
            slopes[gate.names.index(kept)] += slopes[gate.names.index(gone)]
    experts = np.array(_of_present_experts(state["experts"]))
    return state | prefixed("gate", replace(gate, slopes=slopes).state()) | {"experts": experts}


def _fitted_again(model: Kind, spectra: Floats | None, tune: bool) -> Kind:
    examples, method = prepare(model.instrument, spectra, seed=model.seed), model.method
    # The stored examples have lost their size, which the drift of a background is measured against.
    training = replace(training_of(examples, model.seed), reading_scale=model.reading_scale)
    state = method.learn(training, model.state) if isinstance(method, Auto) else method.learn(training)
    model = replace(model, state=state)
    if tune:
        level = model.levels[0]
        snr_db = None if np.isinf(level.spread) else -20 * float(np.log10(level.noise))
        settings = Tuner(model, examples).levels(snr_db)[0].settings
        model = replace(model, levels=(replace(level, settings=settings),))
    return replace(model, state=method.absorb(state, training)) if examples.held.any() else model


def _of_present_experts(values: Any) -> list[Any]:
    named = dict(zip(_FORMER_EXPERTS, values, strict=False))
    return [named.get(name, 0) for name in EXPERTS]
