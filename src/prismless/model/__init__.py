"""Fitting, tuning, running and storing a method."""
