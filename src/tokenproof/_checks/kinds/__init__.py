"""Kinds of word and forms of text: shortcuts of which no one word recurs enough to be named."""
