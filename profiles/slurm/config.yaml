# Select with `--workflow-profile slurm`. Rules declare their own threads, memory and run time.
executor: slurm
jobs: 100
keep-going: true
rerun-incomplete: true
scheduler: greedy
latency-wait: 60
