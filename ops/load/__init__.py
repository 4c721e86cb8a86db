"""Measuring the load, and degrading under it."""
