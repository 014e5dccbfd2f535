"""The kinds of label, one in each module."""
