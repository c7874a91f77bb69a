"""Work on other processes and machines, through Ray. Nothing here imports Ray until it is asked for."""
