"""Forms of a whole text, such as its length or its case: their edits, and the search for those that count."""
