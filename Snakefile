from snakemake.utils import min_version

min_version("9.0")


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/methods.smk"
include: "workflow/rules/scores.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        rules.aggregate.output,
        rules.write_tables.output,
        rules.draw_figures.output,
        rules.write_page.output,


rule scores:
    input:
        rules.aggregate.output,


rule readings:
    input:
        plan.case_files("readings.nc"),
