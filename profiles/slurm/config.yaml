# Select with `--workflow-profile slurm`. Rules declare their own threads, memory and run time.
executor: slurm
jobs: 100
keep-going: true
rerun-incomplete: true
nolock: true             # the workflow takes a lock that does not outlive a killed run
scheduler: greedy
latency-wait: 60
