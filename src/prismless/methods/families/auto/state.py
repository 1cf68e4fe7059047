"""What `auto` has learned: one State that holds those of its experts and gates under their names."""

import numpy as np

from prismless.methods.contract import State
from prismless.methods.families.auto.gate import Gate

EXPERTS = ("gp", "peaks", "unrolled", "neighbours", "regression", "nnls", "wiener")
# The features of a gate in format 1, in their order, each with the experts that it needs.
_FORMAT_1_FEATURES = {
    "lead": {"peaks"},
    "verdict": {"peaks"},
    "line_count": {"peaks"},
    "noise": set(),
    "peaks_noise": {"peaks"},
    "loud_noise": set(),
    "spread": set(),
    "peaks_spread": {"peaks"},
    "peaks_distance": {"peaks"},
    "unrolled_distance": {"unrolled"},
    "peaks_unrolled_distance": {"peaks", "unrolled"},
}


def present(state: State) -> list[str]:
    """The experts that a model has. Format 1 knew only the first three."""
    return [name for name, used in zip(EXPERTS, state["experts"], strict=False) if used]


def prefixed(name: str, state: State) -> State:
    return {f"{name}.{key}": values for key, values in state.items()}


def part(name: str, state: State) -> State:
    return {
        key.removeprefix(f"{name}."): values for key, values in state.items() if key.startswith(f"{name}.")
    }


def gate_of(name: str, state: State) -> Gate | None:
    if "slopes" not in (stored := part(name, state)):
        return Gate.of(stored) if stored else None
    names = [feature for feature, needs in _FORMAT_1_FEATURES.items() if needs <= set(present(state))]
    ranges = np.array([stored[key] for key in ("low", "high", "centre", "spread")])
    return Gate(names, ranges, stored["slopes"][0], stored["slopes"][1:])
