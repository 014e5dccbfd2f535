"""N-grams and regressions, and `model=tfidf`, which is made of them."""
