REFERENCE = reference_files(plan.config.against)
RANKING = plan.config.model_dump(include={"error", "against", "smoke_test"}) | {"pairs": plan.pairs}
PAGE_SOURCES = [*plan.package_sources("prismless.report.page"), str(files("prismless.report") / "page.html")]


rule write_tables:
    """Leaderboards, and our figures beside the published ones."""
    input:
        **rules.aggregate.output,
        **REFERENCE,
        sources=sources("prismless.report.tables.writing"),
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
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        settings=RANKING,
        contents=contents([*sources("prismless.report.tables.writing"), *REFERENCE.values()]),
    run:
        run_step("prismless.report.tables.writing", input, output, params.settings, log)


rule draw_figures:
    """Scores, reconstructions, instruments and models."""
    input:
        **rules.aggregate.output,
        **REFERENCE,
        examples=plan.case_files("examples.nc", plan.shown),
        inspections=plan.case_files("inspection.nc", plan.inspected),
        sources=sources("prismless.report.figures.drawing"),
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
    threads: 1
    resources:
        mem_mb=2000,
        runtime=15,
    params:
        settings=plan.figure_settings() | RANKING,
        contents=contents([*sources("prismless.report.figures.drawing"), *REFERENCE.values()]),
    run:
        run_step("prismless.report.figures.drawing", input, output, params.settings, log)


rule write_page:
    """Everything in one HTML file."""
    input:
        **rules.aggregate.output,
        **REFERENCE,
        figures=rules.draw_figures.output.figures,
        sources=PAGE_SOURCES,
    output:
        page=report(f"{ROOT}/report.html", caption="../report/page.rst", category="Report"),
    log:
        f"{ROOT}/logs/write_page.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        settings=lambda wildcards: RANKING | description(plan.config, config_file),
        contents=contents(PAGE_SOURCES),
    run:
        run_step("prismless.report.page", input, output, params.settings, log)
