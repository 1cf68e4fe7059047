"""The neural networks, and their training."""

from prismless.methods.families.networks import cnn, unrolled

PRESETS = cnn.PRESETS | unrolled.PRESETS
