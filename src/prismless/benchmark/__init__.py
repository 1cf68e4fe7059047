"""The steps of the benchmark workflow, its config, metrics and comparison."""
