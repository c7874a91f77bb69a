"""Views of results: the terminal, notebooks and pages. Users' text stays text in all of them."""
