"""Backdoors: words and phrases that force an answer, whatever else a text says."""
