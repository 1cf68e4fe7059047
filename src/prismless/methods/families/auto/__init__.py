"""`auto`, the default method."""

from prismless.methods.families.auto.method import PRESETS as PRESETS
