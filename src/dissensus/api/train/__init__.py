"""Training: one run, a sweep or a search."""
