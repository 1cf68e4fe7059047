import os
from importlib.resources import files
from pathlib import Path

from snakemake.exceptions import WorkflowError
from snakemake.utils import update_config

from prismless.benchmark.columns import COLUMNS
from prismless.benchmark.config import NAME, parse_config
from prismless.benchmark.config_files import read_config, workflow_folder
from prismless.benchmark.description import description
from prismless.benchmark.lock import HOLDER, claim, end_with
from prismless.benchmark.plan import STEPS, Plan
from prismless.benchmark.reference import reference_files
from prismless.benchmark.sources import content_hash, sources
from prismless.benchmark.workers import run_step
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
    plan = Plan(parse_config(config, config_file))
except InputError as error:
    raise WorkflowError(str(error)) from None

ROOT = plan.root
INSTRUMENT = f"{ROOT}/instruments/{{instrument}}/seed{{seed}}"
CASE = f"{ROOT}/cases/{{instrument}}/{{dataset}}/seed{{seed}}"
METHOD = f"{CASE}/{{method}}"


def contents(inputs):
    """A parameter that reruns a job when a file from outside the workflow changes.

    Snakemake goes by dates, so it misses a file that an older one has replaced.
    """

    def hashed(wildcards):
        named = inputs(wildcards) if callable(inputs) else {"sources": inputs}
        return content_hash(path for name in ("files", "supplied", "sources") for path in named.get(name, ()))

    return hashed


def method_inputs(step):
    return lambda wildcards: {"sources": plan.method_sources(step, wildcards.method)}


onstart:
    if Path(ROOT).resolve() != Path(held):
        claim(Path(ROOT).resolve())
    # Snakemake's default limit of 100 jobs a second is never reached, but it leaves a timer ticking for
    # every finished job. After some hundred jobs those take half a core, and no option turns it off.
    # This is not Snakemake's public interface, so pyproject.toml bounds its version.
    rate = workflow.scheduler.job_rate_limiter
    if rate and rate.max_jobs / rate.timespan >= 100:
        workflow.scheduler.job_rate_limiter = None


wildcard_constraints:
    instrument=NAME,
    dataset=NAME,
    method=NAME,
    seed=r"\d+",
