"""The typed results that users get, and the files that hold them.

A result draws itself in a notebook by calling the report package, the one import that points down.
"""
