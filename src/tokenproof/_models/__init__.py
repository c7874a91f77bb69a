"""Whatever answers texts: a network that we run, or an object that we ask."""
