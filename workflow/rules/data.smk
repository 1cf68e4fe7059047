rule make_instrument:
    """Compute, design or read a response matrix."""
    input:
        unpack(plan.instrument_inputs),
    output:
        instrument=f"{INSTRUMENT}/instrument.nc",
    log:
        f"{INSTRUMENT}/make_instrument.log",
    threads: 1
    resources:
        mem_mb=2000,
        runtime=30,
    params:
        settings=plan.instrument_settings,
        contents=contents(plan.instrument_inputs),
    run:
        run_step(f"{STEPS}.make_instrument", input, output, params.settings, log)


rule make_dataset:
    """Load and split spectra. Real pairs calibrate the instrument in each fold."""
    input:
        unpack(plan.dataset_inputs),
        instrument=rules.make_instrument.output.instrument,
    output:
        training=f"{CASE}/training.nc",
        test=f"{CASE}/test.nc",
    log:
        f"{CASE}/make_dataset.log",
    threads: 1
    resources:
        mem_mb=2000,
        runtime=30,
    params:
        settings=plan.dataset_settings,
        contents=contents(plan.dataset_inputs),
    run:
        run_step(f"{STEPS}.make_dataset", input, output, params.settings, log)


rule measure:
    """Simulate the test readings that all methods share."""
    input:
        unpack(plan.measure_inputs),
        instrument=rules.make_instrument.output.instrument,
        test=rules.make_dataset.output.test,
    output:
        readings=f"{CASE}/readings.nc",
        truth=f"{CASE}/truth.nc",
    log:
        f"{CASE}/measure.log",
    threads: 1
    resources:
        mem_mb=2000,
        runtime=15,
    params:
        settings=plan.measure_settings,
        contents=contents(plan.measure_inputs),
    run:
        run_step(f"{STEPS}.measure", input, output, params.settings, log)
