"""Argument parsing for the `prismless` command."""
