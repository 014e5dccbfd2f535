"""N-gram features, linear regressions, and `model=tfidf`, which combines them."""
