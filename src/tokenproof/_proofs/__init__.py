"""Evidence about one answer that anyone can check, by giving the model the edited texts."""
