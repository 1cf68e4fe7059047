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
        contents=contents(plan.score_inputs),
    run:
        run_step(f"{STEPS}.score", input, output, params.settings, log)


rule inspect:
    """Take dictionaries and learning curves from a case's models, and fit the dictionaries to true spectra."""
    input:
        unpack(plan.inspect_inputs),
        training=rules.make_dataset.output.training,
        instrument=rules.make_instrument.output.instrument,
        test=rules.make_dataset.output.test,
    output:
        inspection=f"{CASE}/inspection.nc",
        dictionary_fit=f"{CASE}/dictionary_fit.csv",
    log:
        f"{CASE}/inspect.log",
    threads: 1
    resources:
        mem_mb=3000,
        runtime=30,
    params:
        settings=plan.inspect_settings,
        contents=contents(plan.inspect_inputs),
    run:
        run_step(f"{STEPS}.inspect", input, output, params.settings, log)


rule aggregate:
    """Join the cases' tables."""
    input:
        **{name: plan.case_files(f"{name}.csv") for name in COLUMNS},
        dictionary_fit=plan.case_files("dictionary_fit.csv", plan.inspected),
        sources=sources(f"{STEPS}.aggregate"),
    output:
        **{name: f"{ROOT}/{name}.csv" for name in (*COLUMNS, "dictionary_fit")},
    log:
        f"{ROOT}/logs/aggregate.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        contents=contents(sources(f"{STEPS}.aggregate")),
    run:
        run_step(f"{STEPS}.aggregate", input, output, {}, log)
