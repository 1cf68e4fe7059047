include: "workflow/rules/workflow.smk"


rule all:
    default_target: True
    input:
        RESULTS,
