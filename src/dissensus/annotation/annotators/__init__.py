"""Each annotator's skill, flags and group."""
