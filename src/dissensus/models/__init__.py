"""Models: estimators that give arrays, and the one decoder that makes predictions of them."""
