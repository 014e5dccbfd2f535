"""Infer a joint posterior over the items and the annotators, from the votes and the texts."""
