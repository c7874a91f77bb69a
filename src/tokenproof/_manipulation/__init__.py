"""Which tokens a manipulation aims at, and what it changed: accuracy, their ranks, and reliance."""
