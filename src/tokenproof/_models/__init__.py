"""Unmodified Hugging Face classifiers: loading them, encoding texts for them, and running them."""
