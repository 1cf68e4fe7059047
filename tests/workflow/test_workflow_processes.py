"""Runs that meet, are killed or crash, inputs that are replaced, and the workflow as a module."""

import os
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import yaml

import prismless as pl
from prismless.benchmark.job import Job
from prismless.benchmark.user_instrument import run_on
from prismless.benchmark.workers import claim, run_step


def instrument(seed):
    return pl.Instrument(np.random.default_rng(seed).random((6, 20)), wavelength=np.arange(500, 520))


def test_an_older_file_in_place_of_an_input_is_noticed(checkout):
    folder = checkout.folder
    for seed, age in enumerate(("", "old_")):
        instrument(seed).save(folder / f"{age}response.nc")
        np.save(folder / f"{age}library.npy", np.random.default_rng(seed).random((30, 20)))
    config = {
        "methods": ["pinv"],
        "instruments": {"mine": {"path": "response.nc"}},
        "datasets": {"mine": {"path": "library.npy"}},
        "cases": [{"instruments": ["mine"], "datasets": ["mine"]}],
    }
    checkout.run(config, "readings")
    for name, rule in (("library.npy", "make_dataset"), ("response.nc", "make_instrument")):
        assert rule not in checkout.planned(config)
        os.utime(folder / f"old_{name}", (time.time() - 7 * 86400,) * 2)
        (folder / f"old_{name}").replace(folder / name)
        assert rule in checkout.planned(config)


def test_the_workflow_is_a_module_that_needs_no_config(checkout):
    host = checkout.folder / "host"
    host.mkdir()
    module = 'module theirs:\n    snakefile: "../workflow/Snakefile"\nuse rule * from theirs as theirs_*\n'
    (host / "Snakefile").write_text(module)
    command = [sys.executable, "-m", "snakemake", "-s", "host/Snakefile", "-d", "host", "-n"]
    assert "results/quick/cases/sfpi" in checkout.call([*command, "theirs_readings"])


def test_as_a_module_it_takes_the_lock_and_cleans_up_and_the_hosts_onstart_still_runs(checkout):
    host = checkout.folder / "busy_host"
    leftover = host / "results" / "tiny" / ".partial-left"
    config = {"name": "tiny", "methods": ["pinv"], "datasets": {"gaussian": {"count": 30}}}
    config |= {"instruments": {"thin_film": {"rounds": 0}}}
    config["cases"] = [{"instruments": ["thin_film"], "datasets": ["gaussian"]}]
    host.mkdir()
    (host / "Snakefile").write_text(
        f'module theirs:\n    snakefile: "../workflow/Snakefile"\n    config: {config}\n'
        'use rule * from theirs as theirs_*\nonstart:\n    print("the host starts")\n'
    )
    command = [sys.executable, "-m", "snakemake", "theirs_datasets", "-s", host / "Snakefile", "-d", host]
    command += ["-c1", "--force-use-threads"]
    with claim(leftover.parent.resolve()) as lock:
        assert "another run is writing" in checkout.call(command, status=1)
        lock.release(force=True)
    leftover.mkdir()
    assert "the host starts" in checkout.call(command)
    assert not leftover.exists()


@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_a_run_keeps_its_inputs_from_a_second_one_and_ends_whole(checkout, stop):
    results = checkout.folder / stop / "results" / "own"
    config = {"name": "own", "methods": ["pinv"], "instruments": {"thin_film": {"rounds": 10**6}}}
    config["cases"] = [{"instruments": ["thin_film"], "datasets": ["gaussian"]}]
    (checkout.folder / "endless.yaml").write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "prismless", "benchmark", "--config", "endless.yaml", "-d", stop]
    process = subprocess.Popen(command, cwd=checkout.folder, env=checkout.environment)
    try:
        while process.poll() is None and not list(results.rglob("*.log")):
            time.sleep(0.05)
        children = psutil.Process(process.pid).children(recursive=True)
        library = pl.datasets.load("mixed_lines", instrument(0).axis, 30)
        with pytest.raises(pl.InputError, match="another run"):
            run_on(instrument(0), library, checkout.folder / stop)
        assert not (results / "inputs").exists()
    finally:
        getattr(process, stop)()
        process.wait()
    alive = [
        child for child in psutil.wait_procs(children, timeout=3)[1] if child.status() != psutil.STATUS_ZOMBIE
    ]
    for child in alive:
        child.kill()
    assert len(children) >= 2 and not alive
    claim(results).release()


def test_a_crash_is_named_and_native_output_is_in_the_log(tmp_path, monkeypatch):
    step = "import ctypes, os\ndef run(job, case):\n    os.write(2, b'from C')\n    ctypes.memset(0, 1, 1)\n"
    (tmp_path / "crashing_step.py").write_text(step)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(RuntimeError, match=r"Segmentation fault|access violation"):
        run_step("crashing_step:run", Job({}, {}, tmp_path / "log"), None)
    assert "from C" in (tmp_path / "log").read_text()
