# Snakemake reads this by itself, because it lies beside the Snakefile.
force-use-threads: true  # a rule only hands its step to a worker, so it needs no process of its own
keep-going: true         # a missing data file stops only the jobs that need it
rerun-incomplete: true
nolock: true             # the workflow takes a lock that does not outlive a killed run
scheduler: greedy        # all jobs take one core, so there is nothing to optimise
scheduler-subsample: 8   # or every waiting job is examined again each time that one finishes
