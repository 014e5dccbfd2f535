"""From a file to annotations, a corpus and its splits."""
