import os
import re
import signal
import subprocess
import time
from math import inf

import pandas as pd
import pytest
import xarray as xr

from prismless.benchmark.workers import claim

CONFIG = {
    "methods": ["wiener", "tikhonov"],
    "snr_db": [inf, 40],
    "max_validation": 16,
    "instruments": {"thin_film": {"rounds": 0}},
    "datasets": {"gaussian": {"count": 120}},
    "cases": [{"instruments": ["thin_film"], "datasets": ["gaussian"]}],
}
TABLES = {"score", "aggregate", "write_tables", "draw_figures", "write_page", "all"}


def steps(*methods, rules=("fit", "reconstruct")):
    return {f"{rule}:{method}" for rule in rules for method in methods}


@pytest.fixture(scope="module")
def finished(checkout):
    checkout.run(CONFIG)
    return checkout


def test_a_second_run_does_nothing(finished):
    assert "Nothing to be done" in finished.run(CONFIG)


def test_a_new_noise_level_fits_nothing_again(finished):
    planned = finished.planned(CONFIG | {"snr_db": [inf, 40, 20]})
    assert planned == TABLES | {"measure"} | steps("wiener", "tikhonov", rules=("reconstruct",))


def test_a_new_method_runs_alone(finished):
    assert finished.planned(CONFIG | {"methods": [*CONFIG["methods"], "pinv"]}) == TABLES | steps("pinv")


def test_a_setting_reruns_its_method_only(finished):
    assert finished.planned(CONFIG | {"settings": {"tikhonov": {"order": 2}}}) == TABLES | steps("tikhonov")


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        ("methods/families/linear.py", TABLES | steps("wiener", "tikhonov")),
        ("methods/families/nmf.py", set()),
        ("report/tables/paper.py", {"write_tables", "write_page", "all"}),
        (
            "optics/transfer_matrix.py",
            TABLES | {"make_instrument", "make_dataset", "measure"} | steps("wiener", "tikhonov"),
        ),
    ],
)
def test_an_edit_reruns_what_is_built_on_it(finished, module, expected):
    with finished.edited(module):
        assert finished.planned(CONFIG) == expected


def test_comments_and_docstrings_rerun_nothing_and_a_dry_run_lists_no_source(finished):
    with finished.edited("methods/families/linear.py", '"""', '# A comment.\n"""More words. '):
        assert finished.planned(CONFIG) == set()
    assert "fitting.py" not in finished.run(CONFIG, "--dry-run", directory="empty")


def test_each_log_says_what_its_job_did(finished):
    logs = list(finished.results().rglob("*.log"))
    assert len(logs) == 12
    for log in logs:
        assert re.search("step: prismless.*settings: .*wrote: .*results/test.*took: ", log.read_text(), re.S)


def test_every_array_has_provenance_and_no_method_reads_a_test_spectrum(finished):
    for path in finished.results().rglob("*.nc"):
        with xr.open_dataset(path) as dataset:
            assert {"config", "seed", "versions", "source_hash"} <= dataset.attrs.keys(), path
    case = finished.results() / "cases/thin_film/gaussian/seed0"
    known = xr.load_dataset(case / "training.nc", group="fold0")["spectrum"].values
    tested = xr.load_dataset(case / "test.nc")["spectrum"].values
    assert (len(known), len(tested)) == (100, 20)
    assert not {row.tobytes() for row in known} & {row.tobytes() for row in tested}
    assert "spectrum" not in xr.load_dataset(case / "readings.nc")


@pytest.mark.skipif(os.name == "nt", reason="kills a process group")
def test_a_killed_run_on_two_cores_resumes_to_the_same_numbers(finished):
    command = finished.command(CONFIG, "scores", directory="killed", cores=2)
    process = subprocess.Popen(command, cwd=finished.folder, env=finished.environment, start_new_session=True)
    results = finished.results("killed")
    while process.poll() is None and not list(results.glob("cases/*/*/*/*/fit.log")):
        time.sleep(0.002)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert not (results / "scores.csv").exists()
    for path in results.rglob("*.nc"):
        assert ".partial-" in str(path) or xr.load_dataset(path).attrs["source_hash"]
    finished.call(command)
    assert not list(results.rglob(".partial-*"))
    for name in ("scores.csv", "differences.csv"):
        assert (results / name).read_bytes() == (finished.results() / name).read_bytes()


def test_two_runs_do_not_share_a_folder(finished):
    with claim(finished.results("busy")):
        assert "another run is writing" in finished.run(CONFIG, directory="busy", status=1)


def test_more_cells_change_no_others_and_a_broken_method_fails_compare(finished):
    more = CONFIG | {"methods": ["pinv", *CONFIG["methods"]], "snr_db": [20, inf, 40]}
    with finished.edited(
        "methods/families/linear.py", "cross = matrix @ state", "cross = matrix[::-1] @ state"
    ):
        finished.run(more, "scores", directory="broken")
    before, after = finished.table(), finished.table(directory="broken")
    unbroken = "method == 'tikhonov' and snr_db != 20"
    pd.testing.assert_frame_equal(*(t.query(unbroken).reset_index(drop=True) for t in (before, after)))

    after.merge(before[["method", "snr_db"]]).to_csv(finished.folder / "same_cells.csv", index=False)
    compare = [finished.command({})[0], "-c", "from prismless.cli.main import main; main()", "compare"]
    assert "all 8 cells agree" in finished.call([*compare, finished.results(), finished.results()])
    output = finished.call([*compare, finished.results(), "same_cells.csv"], status=1)
    assert "wiener" in output and "tikhonov" not in output


def test_finished_jobs_leave_no_timers_ticking(finished):
    script = (
        "import threading; start = threading.Timer.start;"
        "threading.Timer.start = lambda timer: (print('a timer starts'), start(timer));"
        "from snakemake.cli import main; main()"
    )
    python, _, _, *arguments = finished.command(CONFIG, "readings", directory="timers")
    output = finished.call([python, "-c", script, *arguments])
    assert "(100%) done" in output and "a timer starts" not in output


def test_a_smoke_test_says_so_and_leaves_out_the_published_tables(finished):
    page = finished.results() / "report.html"
    assert "published RMSE" in page.read_text("utf-8")
    finished.run(CONFIG | {"smoke_test": True})
    assert "smoke test" in page.read_text("utf-8") and "published RMSE" not in page.read_text("utf-8")
