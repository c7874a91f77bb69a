"""Whether a model's explanations can be believed, judged from its behaviour on texts alone."""
