"""Training of the start weights."""
