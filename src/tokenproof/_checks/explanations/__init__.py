"""Whether each method's explanations can be believed."""
