"""Training a fault out of a model, and proving on other rows that it is gone."""
