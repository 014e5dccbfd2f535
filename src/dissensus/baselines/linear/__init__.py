"""Linear regressions, and `model=tfidf`, which fits them to n-gram features."""
