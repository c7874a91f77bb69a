"""Forms of a whole text, such as its length or its case: the edits, their test, and the check."""
