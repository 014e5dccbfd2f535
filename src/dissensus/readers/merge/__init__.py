"""Merge the votes of one or more files into one set of annotations."""
