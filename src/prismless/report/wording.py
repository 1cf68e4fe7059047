"""Text for tables and figures."""

from collections.abc import Sequence

from prismless.arrays.axis import SpectralAxis


def listed(items: Sequence[str], most: int = 4) -> str:
    """The first few items, and how many more there are."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more or "none"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def axis_units(axis: SpectralAxis) -> str:
    return axis.units.replace("-1", "⁻¹")


def axis_label(axis: SpectralAxis) -> str:
    return f"{axis.kind} ({axis_units(axis)})"


def literal(text: str) -> str:
    """A user's name, which matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")
