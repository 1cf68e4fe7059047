"""Spectral axes, resampling and the netCDF schema."""
