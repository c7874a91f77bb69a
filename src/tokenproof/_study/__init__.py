"""Grids of runs: from a TOML file to cells, and from the finished cells to tables."""
