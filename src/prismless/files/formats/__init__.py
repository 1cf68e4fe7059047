"""Decoding each file format, into cells or into arrays."""

NETCDF = (".nc", ".nc4", ".cdf", ".netcdf")
