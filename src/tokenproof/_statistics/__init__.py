"""Intervals, tests and correlations: arrays go in, and figures come out.

`scipy.stats` is slow to import. With `import scipy` alone, SciPy loads it when it is first used.
"""
