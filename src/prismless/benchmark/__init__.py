"""The benchmark: configs, tasks, scores and rankings, and the workflow's steps."""
