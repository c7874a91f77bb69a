"""A classifier that is a prompt on a server that speaks OpenAI's chat protocol."""
