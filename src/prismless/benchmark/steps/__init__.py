"""The workflow's steps. Each module has one function `run(job, **settings)`."""
