"""Explanation-aware training: goals choose targets, losses move their scores, the trainer runs the loop."""
