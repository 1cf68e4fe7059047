rule score:
    """Compare every method's spectra with the truth."""
    input:
        unpack(plan.score_inputs),
        instrument=rules.make_instrument.output.instrument,
        test=rules.make_dataset.output.test,
        truth=rules.measure.output.truth,
    output:
        **{name: f"{CASE}/{name}.csv" for name in COLUMNS},
        examples=f"{CASE}/examples.nc",
    log:
        f"{CASE}/score.log",
    threads: 1
    resources:
        mem_mb=3000,
        runtime=30,
    params:
        settings=plan.score_settings,
    run:
        run_step(f"{STEPS}.score", input, output, params.settings, log)


rule aggregate:
    """Join the cases' tables."""
    input:
        **{name: plan.case_files(f"{name}.csv") for name in COLUMNS},
        sources=sources(f"{STEPS}.aggregate"),
    output:
        **{name: f"{ROOT}/{name}.csv" for name in COLUMNS},
    log:
        f"{ROOT}/logs/aggregate.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        settings={},
    run:
        run_step(f"{STEPS}.aggregate", input, output, params.settings, log)


