rule fit:
    """Train a network, learn a dictionary or estimate a prior."""
    input:
        training=rules.make_dataset.output.training,
    output:
        model=f"{METHOD}/model.nc",
    log:
        f"{METHOD}/fit.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=4000,
        runtime=240,
        gpu=plan.gpus,
    params:
        settings=plan.settings("fit"),
        contents=plan.contents("fit"),
    run:
        plan.run("fit", wildcards, input, output, log, conda_env)


rule reconstruct:
    """Tune for each noise level on validation data, and turn the test readings into spectra."""
    input:
        training=rules.make_dataset.output.training,
        model=rules.fit.output.model,
        readings=rules.measure.output.readings,
    output:
        reconstruction=f"{METHOD}/reconstruction.nc",
    log:
        f"{METHOD}/reconstruct.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=3000,
        runtime=240,
    params:
        settings=plan.settings("reconstruct"),
        contents=plan.contents("reconstruct"),
    run:
        plan.run("reconstruct", wildcards, input, output, log, conda_env)
