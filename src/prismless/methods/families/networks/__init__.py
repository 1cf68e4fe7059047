"""The neural networks, and their training."""

from prismless.methods.families.networks import cnn, mlp, unrolled

PRESETS = cnn.PRESETS | mlp.PRESETS | unrolled.PRESETS
