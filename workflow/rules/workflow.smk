# Everything but the default target, which Snakemake takes only from the Snakefile that it was given.
from snakemake.utils import min_version

min_version("9.19")


report: "../report/workflow.rst"


include: "common.smk"
include: "data.smk"
include: "methods.smk"
include: "scores.smk"
include: "report.smk"


RESULTS = [
    *rules.aggregate.output,
    *rules.write_tables.output,
    *rules.draw_figures.output,
    *rules.write_page.output,
]


rule scores:
    input:
        rules.aggregate.output,


rule readings:
    input:
        plan.of_cases(f"{CASE}/readings.nc"),


rule datasets:
    input:
        plan.of_cases(f"{CASE}/test.nc"),
