import os
from pathlib import Path

from snakemake.exceptions import WorkflowError
from snakemake.utils import update_config

from prismless.benchmark.config import NAME, parse_config
from prismless.benchmark.config_files import read_config, workflow_folder
from prismless.benchmark.plan import Plan
from prismless.benchmark.results import COLUMNS
from prismless.benchmark.workers import HOLDER, claim, end_with
from prismless.errors import InputError

holder, _, held = os.environ.pop(HOLDER, "").partition(":")
if holder:
    end_with(int(holder))

# Snakemake would merge the default into a config of the user's, so it is read only when there is none.
config_file = next(map(Path, reversed(workflow.configfiles)), None)
if "cases" not in config:
    config_file = workflow_folder() / "config" / "config.yaml"
    default = read_config(config_file)
    update_config(default, config)
    config = default

try:
    plan = Plan(parse_config(config, config_file), config_file)
except InputError as error:
    raise WorkflowError(str(error)) from None

ROOT = plan.root
INSTRUMENT = f"{ROOT}/instruments/{{instrument}}/seed{{seed}}"
TASK = f"{ROOT}/cases/{{instrument}}/{{dataset}}"
CASE = f"{TASK}/seed{{seed}}"
METHOD = f"{CASE}/{{method}}"
ENVIRONMENT = "../envs/steps.yaml"


# What follows is not Snakemake's public interface, so pyproject.toml bounds its version.
def start_run():
    if Path(ROOT).resolve() != Path(held):
        claim(Path(ROOT).resolve())
    # Snakemake's default limit of 100 jobs a second is never reached, but it leaves a timer ticking for
    # every finished job. After some hundred jobs those take half a core, and no option turns it off.
    rate = workflow.scheduler.job_rate_limiter
    if rate and rate.max_jobs / rate.timespan >= 100:
        workflow.scheduler.job_rate_limiter = None


def also_on_start(ours):
    """`onstart` for a module too, where Snakemake ignores it. The host's own handler still runs, after ours."""
    earlier, register = workflow._onstart, workflow.onstart
    workflow._onstart = lambda log: (ours(), earlier(log))
    workflow.onstart = lambda later: register(lambda log: (ours(), later(log)))


also_on_start(start_run)


wildcard_constraints:
    instrument=NAME,
    dataset=NAME,
    method=NAME,
    seed=r"\d+",
