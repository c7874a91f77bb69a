"""A model with its rows, and what its answers become when words are edited."""
