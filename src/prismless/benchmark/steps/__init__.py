"""The workflow's steps. Each is a function of a Job, which has its files, and of a Case."""
