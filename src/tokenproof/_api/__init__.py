"""The Python calls. Each checks its input, has the other packages do the work, and stores the result."""
