"""The output of frozen layers, and its cache."""
