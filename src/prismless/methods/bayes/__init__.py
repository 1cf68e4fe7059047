"""The Gaussian process behind `gp`, and the blending and error bars of `auto`."""
