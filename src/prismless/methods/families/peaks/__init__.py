"""`peaks`, a Bayesian fit of lines."""

from prismless.methods.families.peaks.method import PRESETS as PRESETS
