"""Materials, the transfer-matrix routine and Planck's law."""
