"""Lists in running text."""

from collections.abc import Sequence


def listed(items: Sequence[str], most: int = 4) -> str:
    """The first few items, and how many more there are."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more or "none"
