"""Unmodified Hugging Face models: loading them, encoding texts for them, and running them."""
