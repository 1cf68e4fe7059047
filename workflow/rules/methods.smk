rule fit:
    """Train a network, learn a dictionary or estimate a prior."""
    input:
        unpack(method_inputs("fit")),
        training=rules.make_dataset.output.training,
    output:
        model=f"{METHOD}/model.nc",
    log:
        f"{METHOD}/fit.log",
    threads: 1
    resources:
        mem_mb=4000,
        runtime=240,
    params:
        settings=plan.fit_settings,
        contents=contents(method_inputs("fit")),
    run:
        run_step(f"{STEPS}.fit", input, output, params.settings, log)


rule tune:
    """Choose settings for each noise level on validation data."""
    input:
        unpack(method_inputs("tune")),
        training=rules.make_dataset.output.training,
        model=rules.fit.output.model,
    output:
        tuning=f"{METHOD}/tuning.nc",
    log:
        f"{METHOD}/tune.log",
    threads: 1
    resources:
        mem_mb=3000,
        runtime=120,
    params:
        settings=plan.tune_settings,
        contents=contents(method_inputs("tune")),
    run:
        run_step(f"{STEPS}.tune", input, output, params.settings, log)


rule reconstruct:
    """Turn the test readings into spectra."""
    input:
        unpack(method_inputs("reconstruct")),
        training=rules.make_dataset.output.training,
        model=rules.fit.output.model,
        tuning=rules.tune.output.tuning,
        readings=rules.measure.output.readings,
    output:
        reconstruction=f"{METHOD}/reconstruction.nc",
    log:
        f"{METHOD}/reconstruct.log",
    threads: 1
    resources:
        mem_mb=3000,
        runtime=120,
    params:
        settings=plan.reconstruct_settings,
        contents=contents(method_inputs("reconstruct")),
    run:
        run_step(f"{STEPS}.reconstruct", input, output, params.settings, log)
