rule make_instrument:
    """Compute, design or read a response matrix."""
    input:
        files=plan.files("make_instrument"),
    output:
        instrument=f"{INSTRUMENT}/instrument.nc",
    log:
        f"{INSTRUMENT}/make_instrument.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=30,
    params:
        settings=plan.settings("make_instrument"),
        contents=plan.contents("make_instrument"),
    run:
        plan.run("make_instrument", wildcards, input, output, log, conda_env)


rule make_dataset:
    """Load and split spectra. Real pairs calibrate the instrument in each fold."""
    input:
        files=plan.files("make_dataset"),
        instrument=rules.make_instrument.output.instrument,
    output:
        training=f"{CASE}/training.nc",
        test=f"{CASE}/test.nc",
    log:
        f"{CASE}/make_dataset.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=30,
    params:
        settings=plan.settings("make_dataset"),
        contents=plan.contents("make_dataset"),
    run:
        plan.run("make_dataset", wildcards, input, output, log, conda_env)


rule measure:
    """Simulate the test readings that all methods share."""
    input:
        files=plan.files("measure"),
        instrument=rules.make_instrument.output.instrument,
        test=rules.make_dataset.output.test,
    output:
        readings=f"{CASE}/readings.nc",
        truth=f"{CASE}/truth.nc",
    log:
        f"{CASE}/measure.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=15,
    params:
        settings=plan.settings("measure"),
        contents=plan.contents("measure"),
    run:
        plan.run("measure", wildcards, input, output, log, conda_env)
