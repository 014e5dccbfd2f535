"""`dissensus review` and `inspect`: final labels, annotator quality, and the next votes."""
