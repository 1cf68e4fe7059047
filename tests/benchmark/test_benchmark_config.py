import json
import pickle
import re
import tomllib
from types import SimpleNamespace

import pytest
import yaml

from prismless.benchmark.case import cases_of
from prismless.benchmark.config import parse_config
from prismless.benchmark.config_files import config_file, load_config, workflow_folder
from prismless.benchmark.launch import run
from prismless.benchmark.overview import Overview
from prismless.benchmark.plan import Plan
from prismless.benchmark.selection import selected
from prismless.datasets.catalog import CATALOG
from prismless.errors import InputError
from prismless.methods import registry

CASE = {"instruments": ["thin_film"], "datasets": ["gaussian"]}
CONFIG = {"methods": ["pinv"], "cases": [CASE]}


def shipped(name):
    path = workflow_folder() / "config" / name
    return Plan(parse_config(yaml.safe_load(path.read_text()), path))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"method": []}, "did you mean 'methods'"),
        ({"methods": ["rescn"]}, "did you mean 'rescnn'"),
        ({"methods": ["pinv", "pinv"]}, "pinv is listed twice"),
        ({"methods": []}, "has no methods"),
        ({"settings": {"cnn": {"epoch": 1}}}, "did you mean 'epochs'"),
        ({"settings": {"pinv": {"cutoff": -1}}}, "greater than 0"),
        ({"snr_reference": "spectra"}, "did you mean 'spectrum'"),
        ({"snr_db": [float("nan")]}, "snr_db.0"),
        ({"datasets": {"usg": {}}}, "did you mean 'usgs'"),
        ({"datasets": {"usgs": {"fold": 6}}}, "datasets.usgs: unknown key 'fold'; did you mean 'folds'"),
        ({"datasets": {"mine": {"path": "absent.csv"}}}, "there is no file"),
        ({"datasets": {"mine": {"path": __file__, "reading": {"units": "nm"}}}}, "did you mean 'unit'"),
        ({"instruments": {"sfpi": {"filters": 3}}}, "for thin_film only"),
        (
            {
                "instruments": {"made": {"kind": "thin_film", "design": {"dataset": "usgs"}}},
                "datasets": {"usgs": {"folds": 6}},
            },
            "would see test spectra",
        ),
        ({"scenarios": {"tilt": {"angle": 5}}}, "did you mean 'angle_deg'"),
        ({"cases": [CASE | {"instruments": ["thinfilm"]}]}, "did you mean 'thin_film'"),
        ({"cases": [CASE | {"scenarios": ["tilt"]}]}, "unknown scenario 'tilt'"),
        ({"cases": [CASE, CASE]}, "thin_film with gaussian is listed twice"),
        ({"device": "mps"}, "device"),
        ({"name": "reference"}, "committed results"),
        ({"name": "../elsewhere"}, "name"),
    ],
)
def test_a_mistake_gets_one_line(change, message):
    with pytest.raises(InputError, match=message) as caught:
        parse_config(CONFIG | change)
    assert "\n" not in str(caught.value)


def test_a_bad_config_starts_nothing(tmp_path):
    (tmp_path / "bad.yaml").write_text("methods: [pinv\n")
    with pytest.raises(InputError, match="not readable as YAML"):
        run(tmp_path / "bad.yaml", tmp_path)
    with pytest.raises(InputError, match="did you mean 'paper'"):
        run("papr", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["bad.yaml"]


def test_the_report_names_files_without_their_folder(tmp_path):
    (tmp_path / "lamps.csv").touch()
    case = CASE | {"datasets": ["mine"], "supplied": {"theirs": "lamps.csv"}}
    values = CONFIG | {"datasets": {"mine": {"path": "lamps.csv"}}, "cases": [case]}
    shown = Overview.of(parse_config(values, tmp_path / "lab.yaml"), tmp_path / "lab.yaml")
    assert shown.config == values | {"name": "lab"}


def test_a_case_inherits_and_overrides():
    top = {"seeds": [0, 1], "snr_db": [20], "settings": {"l1_odl": {"atoms": 8, "passes": 1}}}
    plan = Plan(parse_config(CONFIG | top | {"cases": [CASE | {"settings": {"l1_odl": {"passes": 2}}}]}))
    assert [case.seed for case in plan.cases.values()] == [0, 1]
    for case, spec in cases_of(plan.config):
        assert (case.snr_db, spec.settings) == ([20], {"l1_odl": {"atoms": 8, "passes": 2}})


def test_a_step_cannot_read_a_setting_that_would_not_rerun_it():
    (case,) = Plan(parse_config(CONFIG)).cases.values()
    told = pickle.loads(pickle.dumps(case.with_only(["seed"])))
    assert told.seed == 0
    for name in ("snr_db", "method"):
        with pytest.raises(AttributeError):
            getattr(told, name)


def test_only_methods_that_use_torch_ask_for_a_gpu():
    values = CONFIG | {"methods": ["pinv", "cnn"]}
    for device, expected in (("cpu", [0, 0]), ("cuda", [0, 1])):
        plan = Plan(parse_config(values | {"device": device}))
        assert [plan.gpus(SimpleNamespace(method=name)) for name in values["methods"]] == expected


def test_the_conda_environment_has_the_libraries_that_jobs_import():
    project = tomllib.loads((workflow_folder() / "pyproject.toml").read_text())["project"]
    needed = {re.match(r"[\w-]+", each)[0].lower() for each in project["dependencies"]}
    listed = yaml.safe_load((workflow_folder() / "workflow/envs/steps.yaml").read_text())["dependencies"]
    renamed = {"pytorch": "torch", "dask-core": "dask", "matplotlib-base": "matplotlib"}
    names = [re.match(r"[\w-]+", each)[0] for each in listed]
    assert needed - {renamed.get(name, name) for name in names} == {"snakemake", "rich", "typer"}


@pytest.mark.parametrize("name", ["config.yaml", "full.yaml"])
def test_every_method_runs_on_both_instruments(name):
    cases = shipped(name).cases.values()
    for instrument in ("thin_film", "sfpi"):
        listed = {m for case in cases if case.instrument == instrument for m in case.methods}
        assert listed >= set(registry.names())


def test_the_quick_config_needs_no_data_and_the_paper_config_uses_its_snr():
    for case in shipped("config.yaml").cases.values():
        assert all(CATALOG[name].synthetic for name in (case.dataset, *case.test_on))
    assert shipped("paper.yaml").config.snr_reference == "spectrum"


def test_a_method_depends_on_its_own_code_only():
    plan = shipped("config.yaml")

    def files(method):
        return {
            "/".join(path.parts[-2:]) for path in plan.code("fit", SimpleNamespace(method=method)).values()
        }

    assert {"families/sparse.py", "solvers/interior_point.py", "model/fitting.py"} <= files("l1_odl")
    assert {"gp/method.py", "peaks/method.py"} <= files("auto")
    assert not {"networks/cnn.py", "families/linear.py", "benchmark/config.py"} & files("l1_odl")
    assert not any(name.startswith("report/") for method in registry.names() for name in files(method))


def part_of(name, tasks=(), methods=()):
    values = selected(load_config(config_file(name)), tasks, methods, None, name)
    return Plan(parse_config(values))


def test_tasks_are_chosen_by_dataset_or_with_their_instrument():
    plan = part_of("measured", ["textiles_pairs", "imec/*"])
    assert plan.overview.tasks == [("textiles", "textiles_pairs"), ("imec", "usgs_alone"), ("imec", "usgs")]
    assert plan.config.against is None and len(plan.overview.methods) > 30
    with pytest.raises(InputError, match="did you mean 'textiles_pairs'"):
        part_of("measured", ["textile_pairs"])


def test_a_listed_method_keeps_its_side_studies_and_a_new_one_gets_the_ranked_tasks():
    def scenarios(plan, method):
        wildcards = SimpleNamespace(instrument="thin_film", dataset="gaussian", seed=0, method=method)
        return json.loads(plan.settings("reconstruct")(wildcards))["method_scenarios"]

    plan = part_of("full", methods=["gp", "pinv"])
    assert scenarios(plan, "gp") == scenarios(shipped("full.yaml"), "gp")
    assert list(plan.cases["designed_12", "gaussian", 0].methods) == ["gp"]
    assert scenarios(part_of("paper", methods=["tv"]), "tv") == ["nominal"]
