"""Models that a neural one or a scorer should have to beat."""
