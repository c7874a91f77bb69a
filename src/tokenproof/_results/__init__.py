"""The typed results that users get, and the files that hold them."""
