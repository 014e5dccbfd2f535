"""A file for each kind of label."""
