"""Time prismless beside its peers, on one thread and at equal quality.

    python benchmarks/run.py [NAME ...]

A comparison is a module `compare_NAME.py` here, whose `rows()` yields `harness.Row`s.
"""

import argparse
import importlib
import os
import sys
from pathlib import Path

from harness import Row, thread_settings
from tabulate import tabulate

HEADERS = ["work", "peer", "ours (ms)", "peer (ms)", "speed-up", "target", "quality"]


def cells(row: Row) -> list[str]:
    times = [f"{float(f'{1e3 * seconds:.3g}'):g}" for seconds in (row.ours, row.theirs)]
    ratio = row.theirs / row.ours
    target = "" if row.target is None else f"{row.target:.3g}, {'met' if ratio >= row.target else 'missed'}"
    return [row.work, row.peer, *times, f"{ratio:.3g}", target, row.quality]


def main() -> None:
    known = sorted(path.stem.removeprefix("compare_") for path in Path(__file__).parent.glob("compare_*.py"))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(known)}; by default all")
    names = parser.parse_args().names or known
    if unknown := set(names) - set(known):
        parser.error(f"no comparison named {', '.join(sorted(unknown))}; there are {', '.join(known)}")
    os.environ.update(thread_settings(1))
    table, skipped = [], []
    for name in names:
        print(f"timing {name}", file=sys.stderr)
        try:
            table += [cells(row) for row in importlib.import_module(f"compare_{name}").rows()]
        except ModuleNotFoundError as error:
            skipped.append(f"\nSkipped {name}: {error}. The peers come with `pip install -e '.[peers]'`.")
    print(tabulate(table, HEADERS, "github", disable_numparse=True), *skipped, sep="\n")


if __name__ == "__main__":
    main()
