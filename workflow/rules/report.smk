rule write_tables:
    """Leaderboards, and our figures beside the published ones."""
    input:
        **rules.aggregate.output,
        files=plan.files("write_tables"),
    output:
        tables=report(
            directory(f"{ROOT}/tables"),
            patterns=["{table}.csv"],
            caption="../report/tables.rst",
            category="Tables",
            labels={"table": "{table}"},
        ),
        summary=f"{ROOT}/summary.txt",
    log:
        f"{ROOT}/logs/write_tables.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        settings=plan.settings("write_tables"),
        contents=plan.contents("write_tables"),
    run:
        plan.run("write_tables", wildcards, input, output, log, conda_env)


rule draw_figures:
    """Scores, reconstructions, instruments and models."""
    input:
        **rules.aggregate.output,
        files=plan.files("draw_figures"),
        examples=plan.of_cases(f"{TASK}/examples.nc"),
        inspections=plan.of_cases(f"{CASE}/inspection.nc", plan.overview.inspected),
    output:
        figures=report(
            directory(f"{ROOT}/figures"),
            patterns=["{figure}.png"],
            caption="../report/figures.rst",
            category="Figures",
            labels={"figure": "{figure}"},
        ),
    log:
        f"{ROOT}/logs/draw_figures.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=15,
    params:
        settings=plan.settings("draw_figures"),
        contents=plan.contents("draw_figures"),
    run:
        plan.run("draw_figures", wildcards, input, output, log, conda_env)


rule write_page:
    """Everything in one HTML file."""
    input:
        **rules.aggregate.output,
        files=plan.files("write_page"),
        figures=rules.draw_figures.output.figures,
    output:
        page=report(f"{ROOT}/report.html", caption="../report/page.rst", category="Report"),
    log:
        f"{ROOT}/logs/write_page.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        settings=plan.settings("write_page"),
        contents=plan.contents("write_page"),
    run:
        plan.run("write_page", wildcards, input, output, log, conda_env)
