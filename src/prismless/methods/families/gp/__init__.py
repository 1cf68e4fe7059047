"""`gp`, a Gaussian process."""

from prismless.methods.families.gp.method import PRESETS as PRESETS
