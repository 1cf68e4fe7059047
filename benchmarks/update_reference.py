"""Put a run's rows into a shipped reference, and rebuild the tables and figures that need only scores.

python benchmarks/update_reference.py measured results/measured-auto    # these rows replace their like
python benchmarks/update_reference.py measured results/measured --whole # all rows, and all figures too
python benchmarks/update_reference.py measured                          # rebuild only
"""

import argparse
import shutil
from pathlib import Path

import matplotlib as mpl

from prismless.benchmark.config_files import config_file, load_config, reference_folder
from prismless.benchmark.job import write_text
from prismless.benchmark.overview import Overview
from prismless.benchmark.results import Results
from prismless.report.figures.scores import score_figures
from prismless.report.figures.style import RC
from prismless.report.run import Run
from prismless.report.tables.writing import all_tables, summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", help="quick, measured, paper, full or imaging")
    parser.add_argument("runs", nargs="*", type=Path, help="folders that hold a scores.csv")
    parser.add_argument("--whole", action="store_true", help="the first run replaces the reference")
    arguments = parser.parse_args()
    folder, config, runs = reference_folder(arguments.name), config_file(arguments.name), arguments.runs
    # A reference keeps a choice of figures. To add one, put a file of its name into the folder.
    figures = {path.stem: path for path in folder.glob("figures/*.png")}

    results = Results.read(runs[0] if arguments.whole else folder)
    for run in runs[arguments.whole :]:
        results = results.updated(Results.read(run))
    for name, table in results.tables.items():
        if table.empty:
            (folder / f"{name}.csv").unlink(missing_ok=True)
    results.write(folder)
    for path in runs[0].glob("figures/*.png") if arguments.whole else ():
        if path.stem in figures:
            shutil.copy(path, figures[path.stem])

    run = Run.read(folder, Overview.of(load_config(config), config))
    if run.overview.smoke_test:
        return
    tables = all_tables(run)
    for name, table in tables.items():
        write_text(folder / "tables" / f"{name}.md", table.markdown())
    with mpl.rc_context(RC):
        for picture in score_figures(run):
            if picture.name in figures:
                picture.save(folder / "figures", "png")
    print(summary(run, tables))


if __name__ == "__main__":
    main()
