"""The explanation engine. A batch goes in; logits and scores come out, with a graph when asked."""
