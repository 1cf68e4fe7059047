rule fit:
    """Train a network, learn a dictionary or estimate a prior."""
    input:
        training=rules.make_dataset.output.training,
        sources=lambda wildcards: plan.method_sources("fit", wildcards.method),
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
    run:
        run_step(f"{STEPS}.fit", input, output, params.settings, log)


rule tune:
    """Choose settings for each noise level on validation data."""
    input:
        training=rules.make_dataset.output.training,
        model=rules.fit.output.model,
        sources=lambda wildcards: plan.method_sources("tune", wildcards.method),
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
    run:
        run_step(f"{STEPS}.tune", input, output, params.settings, log)


rule reconstruct:
    """Turn the test readings into spectra."""
    input:
        training=rules.make_dataset.output.training,
        model=rules.fit.output.model,
        tuning=rules.tune.output.tuning,
        readings=rules.measure.output.readings,
        sources=lambda wildcards: plan.method_sources("reconstruct", wildcards.method),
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
    run:
        run_step(f"{STEPS}.reconstruct", input, output, params.settings, log)
