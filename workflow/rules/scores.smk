TASK_TABLES = [name for name in COLUMNS if name != "dictionary_fit"]


rule score:
    """Compare every method's spectra with the truth, for all seeds."""
    input:
        files=plan.files("score"),
        instrument=plan.of_each_seed(f"{INSTRUMENT}/instrument.nc"),
        test=plan.of_each_seed(f"{CASE}/test.nc"),
        truth=plan.of_each_seed(f"{CASE}/truth.nc"),
        reconstructions=plan.of_each_seed(f"{METHOD}/reconstruction.nc"),
    output:
        **{name: f"{TASK}/{name}.csv" for name in TASK_TABLES},
        examples=f"{TASK}/examples.nc",
    log:
        f"{TASK}/score.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=3000,
        runtime=30,
    params:
        settings=plan.settings("score"),
        contents=plan.contents("score"),
    run:
        plan.run("score", wildcards, input, output, log, conda_env)


rule inspect:
    """Take dictionaries and learning curves from a case's models, and fit the dictionaries to true spectra."""
    input:
        training=rules.make_dataset.output.training,
        instrument=rules.make_instrument.output.instrument,
        test=rules.make_dataset.output.test,
        models=plan.of_each_method(f"{METHOD}/model.nc"),
    output:
        inspection=f"{CASE}/inspection.nc",
        dictionary_fit=f"{CASE}/dictionary_fit.csv",
    log:
        f"{CASE}/inspect.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=3000,
        runtime=30,
    params:
        settings=plan.settings("inspect"),
        contents=plan.contents("inspect"),
    run:
        plan.run("inspect", wildcards, input, output, log, conda_env)


rule aggregate:
    """Join the tasks' tables."""
    input:
        **{name: plan.of_cases(f"{TASK}/{name}.csv") for name in TASK_TABLES},
        dictionary_fit=plan.of_cases(f"{CASE}/dictionary_fit.csv", plan.overview.inspected),
    output:
        **{name: f"{ROOT}/{name}.csv" for name in COLUMNS},
    log:
        f"{ROOT}/logs/aggregate.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        settings=plan.settings("aggregate"),
        contents=plan.contents("aggregate"),
    run:
        plan.run("aggregate", wildcards, input, output, log, conda_env)
