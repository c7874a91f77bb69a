"""The user's own function, pipeline or other object, known by what it answers."""
