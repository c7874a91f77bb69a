"""What changed between a reference model and another: accuracy, the targets' ranks, and reliance."""
