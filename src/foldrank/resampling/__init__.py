"""Training and test indices. Every classifier is evaluated on the same splits."""
