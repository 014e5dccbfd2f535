"""From several files to one set of annotations."""
