"""Designing a filter array. The name `design` is taken by the function that users call."""
