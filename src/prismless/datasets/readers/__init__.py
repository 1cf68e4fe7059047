"""Readers of the published files of each library and device."""
