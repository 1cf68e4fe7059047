from importlib.resources import files
from pathlib import Path

from snakemake.exceptions import WorkflowError

from prismless.benchmark.columns import COLUMNS
from prismless.benchmark.config import NAME, parse_config
from prismless.benchmark.lock import claim
from prismless.benchmark.plan import STEPS, Plan
from prismless.benchmark.sources import sources
from prismless.benchmark.workers import run_step
from prismless.errors import InputError

# Snakemake would merge the default into a config of the user's, so it is read only when there is none.
config_file = next(map(Path, reversed(workflow.configfiles)), None)
if "cases" not in config:
    config_file = Path(workflow.basedir, "config", "config.yaml")

    configfile: config_file


try:
    plan = Plan(parse_config(config, config_file))
except InputError as error:
    raise WorkflowError(str(error)) from None

ROOT = plan.root
INSTRUMENT = f"{ROOT}/instruments/{{instrument}}/seed{{seed}}"
CASE = f"{ROOT}/cases/{{instrument}}/{{dataset}}/seed{{seed}}"
METHOD = f"{CASE}/{{method}}"


onstart:
    claim(ROOT)
    # Snakemake's default limit of 100 jobs a second is never reached, but it leaves a timer ticking for
    # every finished job. After some hundred jobs those take half a core, and no option turns it off.
    rate = workflow.scheduler.job_rate_limiter
    if rate and rate.max_jobs / rate.timespan >= 100:
        workflow.scheduler.job_rate_limiter = None


wildcard_constraints:
    instrument=NAME,
    dataset=NAME,
    method=NAME,
    seed=r"\d+",
