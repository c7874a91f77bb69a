"""Intervals, tests and correlations: arrays go in, and figures come out."""
