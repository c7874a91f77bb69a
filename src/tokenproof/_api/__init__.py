"""The Python calls. Each checks its input, does the work through the packages above, and stores the result."""
