# Snakemake reads this by itself, because it lies beside the Snakefile.
force-use-threads: true  # a rule only hands its step to a worker, so it needs no process of its own
keep-going: true         # a missing data file stops only the jobs that need it
rerun-incomplete: true
scheduler: greedy        # all jobs take one core, so there is nothing to optimise
